/* A producer for matmul/pipeline.cl that samples the image, so that no column matrix is ever in
 * memory. K runs through the slabs if A is K_MAJOR, and through the rows if it is M_MAJOR. */
#ifndef DEFORM_CONV_TILED_SAMPLE_PRODUCER_CL
#define DEFORM_CONV_TILED_SAMPLE_PRODUCER_CL

#include "deform_conv/tiled/tile_place.cl"

/* With thick slabs, one work-item works out a footprint a k-block ahead and shares it through local
 * memory. With thin ones, each works out its own. */
#define SHARED_FOOTPRINTS (SLAB_VECTORS >= CLDF_SHARED_FOOTPRINT_VECTORS)
#define VECTORS_PER_SAMPLE (SHARED_FOOTPRINTS ? SLAB_VECTORS : 1)
#define SAMPLED_LINES A_LINES
#define SAMPLED_VECTORS A_LINE_VECTORS
#include "deform_conv/tiled/sample_requests.cl"

#define K_BLOCK_FOOTPRINTS (A_LINES * SAMPLES_PER_LINE)
#define TABLE_SIZE (SHARED_FOOTPRINTS ? A_TILES * K_BLOCK_FOOTPRINTS : 1)

typedef struct a_source {
    points all;
    global const stored_vec *image;
    const cldf_image_strides *layout;
    const cldf_conv_tiles *tiles;
    tile_place tile;
    int rows;
    local footprint *table;
} a_source;

typedef struct producer {
    requests now, next;
} producer;

typedef struct a_load {
    footprint at;
    corner_values corners;
} a_load;

INLINE void request_k_block(a_source a, producer *p, int k_block)
{
    if (A_LAYOUT == M_MAJOR)
        choose_lines(&p->next, a.all.g, k_block * TILE_K, a.rows - k_block * TILE_K, false);
    else
        choose_slabs(&p->next, a.all.g, a.tiles, a.tile.group, k_block * K_VECTORS);
    request_samples(&p->next, a.all);
}

INLINE footprint own_footprint(a_source a, const requests *asked, int r)
{
    const located l = locate_request(asked, a.all.g, r);
    return footprint_of(&l, a.layout, asked->pixels[r].image, asked->group, asked->vector);
}

INLINE void look_ahead(a_source a, producer *p, int k_block)
{
    local footprint *table = a.table + (~k_block & (A_TILES - 1)) * K_BLOCK_FOOTPRINTS;
    UNROLLED (int r = 0; r < SAMPLE_ROUNDS; r++)
        if (SHARED_FOOTPRINTS && has_sample(r))
            table[r * THREADS + get_local_id(0)] = own_footprint(a, &p->next, r);
}

INLINE void prime_producer(a_source a, producer *p, int k_block)
{
    if (A_LAYOUT == M_MAJOR)
        choose_slabs(&p->next, a.all.g, a.tiles, a.tile.group, a.tile.first_row / VEC);
    else
        choose_lines(&p->next, a.all.g, a.tile.first_row, a.rows - a.tile.first_row, true);
    request_k_block(a, p, k_block);
    look_ahead(a, p, k_block - 1);
}

INLINE void begin_k_block(a_source a, producer *p, int k_block)
{
    p->now = p->next;
    request_k_block(a, p, k_block + 1);
}

INLINE a_load start_load(a_source a, producer *p, int k_block, int r)
{
    a_load load;
#if SHARED_FOOTPRINTS
    load.at = a.table[(k_block & (A_TILES - 1)) * K_BLOCK_FOOTPRINTS +
                      OWN_LINE(r, A_LINE_VECTORS) * SAMPLES_PER_LINE +
                      OWN_COLUMN(A_LINE_VECTORS) / SLAB_VECTORS];
#else
    load.at = own_footprint(a, &p->now, r);
#endif
    load.corners =
        load_corners(a.image + OWN_COLUMN(A_LINE_VECTORS) % VECTORS_PER_SAMPLE, &load.at);
    return load;
}

INLINE void finish_load(local tile_vector *tile, int line, int at, const a_load *load)
{
    store_a(tile, line, at, blend(&load->corners, &load->at));
}

#endif

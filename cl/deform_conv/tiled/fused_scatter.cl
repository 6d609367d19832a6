/* All data gradients in one kernel, with no column matrix in memory: a tile of the columns'
 * gradient goes from registers through local memory to dot products with the image and to atomic
 * adds into the input's gradient. It needs NVIDIA's warps, or their model.
 *
 * Past the product it works on *quads* of four channels, which `layout` counts. The image and the
 * f32 sums of its gradient share that layout. */
#include "deform_conv/tiled/column_product.cl"

#include "common/warp.cl"
#include "deform_conv/tiled/slab_slopes.cl"

/* The tile leaves the registers in passes of this many columns. */
#define PASS MIN(TILE_N, CLDF_SCATTER_PASS)
#define PASS_PITCH (PASS / 4 + 1)
#define SAMPLED_LINES TILE_M
#define SAMPLED_VECTORS (PASS / VEC)
#define VECTORS_PER_SAMPLE SLAB_VECTORS
#include "deform_conv/tiled/sample_requests.cl"

/* A team of work-items takes one sample. Its members differ in quad, and in corner if the slab is
 * too narrow to occupy them all. */
#define SLAB_QUADS (SLAB_VECTORS * VEC / 4)
#define QUAD_MEMBERS MIN(SLAB_QUADS, 8)
#define CORNER_MEMBERS MIN(8 / QUAD_MEMBERS, CORNERS)
#define TEAM (QUAD_MEMBERS * CORNER_MEMBERS)
#define OWN_QUADS (SLAB_QUADS / QUAD_MEMBERS)
#define OWN_CORNERS (CORNERS / CORNER_MEMBERS)
#define PASS_SAMPLES (TILE_M * SAMPLES_PER_LINE)

#if PTX
#define SAMPLE_LOOP _Pragma("unroll 2") for
#else
#define SAMPLE_LOOP WARP_LOOP
#endif

STATIC_ASSERT(LANES % TEAM == 0 && PASS_SAMPLES % (THREADS / TEAM) == 0, teams_work_in_step);
STATIC_ASSERT(PASS % WARP_N == 0, a_warp_tile_lies_in_one_pass);

/* A team reads its sample's footprint, and leaves its dot products where the weights were. */
typedef union sample_entry {
    footprint given;
    struct {
        index_t at[CORNERS];
        float dots[CORNERS];
    } found;
} sample_entry;

/* What takes the place of A's tiles once the product is done. */
typedef struct pass_memory {
    float4 gradients[TILE_M * PASS_PITCH];
    sample_entry samples[PASS_SAMPLES];
} pass_memory;
#define REUSED_VECTORS MAX(A_VECTORS, (int)(sizeof(pass_memory) / sizeof(tile_vector)))

INLINE float4 load_quad(global const char *image, index_t at, bool exists)
{
#if SHORT_DATA
    const uint2 words = exists ? VECTORS(global const uint2, image)[at] : 0;
    return (float4)(unpack_pair(DTYPE, words.x), unpack_pair(DTYPE, words.y));
#else
    return load_or_zero(VECTORS(global const float4, image), at, exists);
#endif
}

/* Adds a sample's gradient to its corners, and finds its dot products with them. */
INLINE void spread_sample(local sample_entry *entry, local const float4 *gradient,
                          global const char *image, bool wants_dots, global float4 *input_sums,
                          bool wants_input, lane_place me)
{
    local const footprint *f = &entry->given;
    const int first_quad = get_local_id(0) % QUAD_MEMBERS;
    const int first_corner = get_local_id(0) % TEAM / QUAD_MEMBERS;
    index_t at[OWN_CORNERS];
    float weight[OWN_CORNERS], dots[OWN_CORNERS] = {0};
    UNROLLED (int k = 0; k < OWN_CORNERS; k++) {
        at[k] = f->at[first_corner + k * CORNER_MEMBERS];
        weight[k] = f->weight[first_corner + k * CORNER_MEMBERS];
    }
    const index_t base_at = f->at[0];
    float4 values[OWN_QUADS], corners[OWN_QUADS][OWN_CORNERS], bases[OWN_QUADS];
    UNROLLED (int q = 0; q < OWN_QUADS; q++) {
        const int own = first_quad + q * QUAD_MEMBERS;
        global const char *channels = image + own * 4 * BYTES_OF(DTYPE);
        UNROLLED (int k = 0; k < OWN_CORNERS; k++)
            corners[q][k] = load_quad(channels, at[k], wants_dots && at[k] != NOWHERE);
        bases[q] = corners[q][0];
        if (RELATIVE && CORNER_MEMBERS > 1)
            bases[q] = load_quad(channels, base_at, wants_dots && base_at != NOWHERE);
        values[q] = gradient[own];
    }
    UNROLLED (int k = 0; k < OWN_CORNERS; k++)
        UNROLLED (int q = 0; q < OWN_QUADS; q++)
            atomic_add_quad(input_sums + first_quad + q * QUAD_MEMBERS, at[k],
                            weight[k] * values[q], wants_input && at[k] != NOWHERE);
    WARP_LOOP (int k = 0; k < OWN_CORNERS; k++) {
        UNROLLED (int q = 0; q < OWN_QUADS; q++) {
            const float4 corner =
                RELATIVE && first_corner + k > 0 ? corners[q][k] - bases[q] : corners[q][k];
            dots[k] = fma(corner.x, values[q].x, fma(corner.y, values[q].y, dots[k]));
            dots[k] = fma(corner.z, values[q].z, fma(corner.w, values[q].w, dots[k]));
        }
        WARP_LOOP (int distance = QUAD_MEMBERS / 2; distance > 0; distance /= 2)
            dots[k] += from_other_lane(dots[k], distance, me.engine_memory);
    }
    UNROLLED (int k = 0; k < OWN_CORNERS; k++)
        if (first_quad == 0)
            entry->found.dots[first_corner + k * CORNER_MEMBERS] = dots[k];
}

INLINE void save_pass(local float4 *values, const sums *own, lane_place me, int pass)
{
    if (me.first_column / PASS != pass)
        return;
    UNROLLED (int i = 0; i < SUM_ROWS; i++)
        UNROLLED (int j = 0; j < SUM_COLUMNS; j += 4)
            values[sum_row(me, i) * PASS_PITCH +
                   (sum_vector(me, j / VEC) * VEC + j % VEC) % PASS / 4] =
                (float4)(own->at[i][j], own->at[i][j + 1], own->at[i][j + 2], own->at[i][j + 3]);
}

/* One work-group takes TILE_M rows by TILE_N terms. */
kernel TILE_KERNEL void fused_scatter(POINT_PARAMS, CONST_BUFFER(grad_output), int pitch,
                                      CONST_BUFFER(packed), cldf_conv_tiles tiles, cldf_rows rows,
                                      CONST_BUFFER(image), cldf_image_strides layout,
                                      BUFFER(input_sums), int wants_input, SLOPE_PARAMS,
                                      BUFFER(slope_sums))
{
    local tile_vector memory[REUSED_VECTORS + ENGINE_VECTORS];
    ASSERT_LOCAL_BYTES(sizeof memory);
    local pass_memory *shared = (local pass_memory *)memory;
    const tile_place t = own_tile(&tiles);
    const lane_place me = own_lane(memory + REUSED_VECTORS);
    const bool wants_dots = wants_offsets || wants_masks;

    requests next;
    choose_lines(&next, &geometry, rows.first + t.first_row, rows.count - t.first_row, true);
    choose_slabs(&next, &geometry, &tiles, t.group, t.first_column / VEC);
    request_samples(&next, OPEN_POINTS);
    const sums own = column_product(&geometry, OPEN(grad_output), pitch, OPEN(packed), &tiles, rows,
                                    t, me, memory);

    const int passes =
        min(TILE_N / PASS, (tiles.slabs * SLAB_VECTORS * VEC - t.first_column + PASS - 1) / PASS);
    for (int pass = 0; pass < passes; pass++) {
        const requests now = next;
        choose_slabs(&next, &geometry, &tiles, t.group, (t.first_column + (pass + 1) * PASS) / VEC);
        request_samples(&next, OPEN_POINTS);
        save_pass(shared->gradients, &own, me, pass);
        located places[SAMPLE_ROUNDS];
        UNROLLED (int r = 0; r < SAMPLE_ROUNDS; r++)
            if (has_sample(r)) {
                places[r] = locate_request(&now, &geometry, r);
                shared->samples[r * THREADS + get_local_id(0)].given = footprint_of(
                    &places[r], &layout, now.pixels[r].image, now.group, now.vector * (VEC / 4));
            }
        barrier(CLK_LOCAL_MEM_FENCE);

        SAMPLE_LOOP (int first = 0; first < PASS_SAMPLES; first += THREADS / TEAM) {
            const int number = first + get_local_id(0) / TEAM;
            spread_sample(shared->samples + number,
                          shared->gradients + number / SAMPLES_PER_LINE * PASS_PITCH +
                              number % SAMPLES_PER_LINE * SLAB_QUADS,
                          OPEN(image), wants_dots, VECTORS(global float4, OPEN(input_sums)),
                          wants_input, me);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLLED (int r = 0; r < SAMPLE_ROUNDS; r++)
            if (wants_dots && has_sample(r) && sample_exists(&now, r)) {
                const sample_entry done = shared->samples[r * THREADS + get_local_id(0)];
                save_slopes(OPEN_SLOPES, OPEN(slope_sums), &geometry, &tiles, &places[r],
                            now.pixels[r], t.first_row + OWN_LINE(r, SAMPLES_PER_LINE), now.group,
                            now.tap, done.found.dots);
            }
        /* Without this, PoCL takes the first work-item's way out of the loop for all. */
        if (!PTX)
            barrier(CLK_LOCAL_MEM_FENCE);
    }
}

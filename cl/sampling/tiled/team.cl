/* A *team* of LANES work-items reads the samples of one row and group, each lane its own vector of
 * the channels. They go in rounds: each lane locates one sample and posts it in local memory, and
 * then all lanes read all of the round's samples. So no position is worked out twice.
 *
 * GROUP: the largest work-group size.
 * TAPS: the samples of a row and group.  WIDTH: its vectors, at most LANES.
 * DENSE_TAPS: 1 if the offsets of a row and group have no gaps, nor its masks or their gradients.
 * PTX: 1 if 32 work-items run as a warp, and need not wait for the rest of their work-group. */
#ifndef SAMPLING_TILED_TEAM_CL
#define SAMPLING_TILED_TEAM_CL

#include "sampling/clamped.cl"
#include "sampling/tiled/tile.cl"

STATIC_ASSERT(32 % LANES == 0, teams_do_not_span_warps);

#if GROUP > CLDF_SMALLEST_PART
#define GROUP_OF_TEAMS
#else
#define GROUP_OF_TEAMS TILED_GROUP_OF(GROUP)
#endif

/* Posts lie [lane][team], with a pitch that spares both their writers and readers bank conflicts.
 */
#define POST_PITCH(type) (GROUP / LANES + MAX(128 / (int)sizeof(type) / LANES, 1))
#define POSTS(type) (LANES * POST_PITCH(type))
#define POST_OF(posts, lane) (posts)[(lane)*POST_PITCH((posts)[0]) + (uint)get_local_id(0) / LANES]

#define OWN_LANE ((int)(get_local_id(0) % LANES))
#define OWN_VECTOR MIN(OWN_LANE, WIDTH - 1)

#if PTX
#define EXCHANGE_SIZE 1

INLINE void team_barrier(void)
{
    __asm__ __volatile__("bar.warp.sync -1;" ::: "memory");
}

/* The first `count` elements of the work-item whose number differs in the bit `distance`. */
INLINE float4 from_partner(float4 value, int count, int distance, local float4 *exchange)
{
    UNROLLED (int i = 0; i < count; i++)
        __asm__ __volatile__("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;"
                             : "+f"(ELEMENT(value, i))
                             : "r"(distance));
    return value;
}
#else
#define EXCHANGE_SIZE GROUP

INLINE void team_barrier(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE float4 from_partner(float4 value, int count, int distance, local float4 *exchange)
{
    team_barrier();
    exchange[get_local_id(0)] = value;
    team_barrier();
    return exchange[get_local_id(0) ^ distance];
}
#endif

/* A sample's near corner; and its step down times 4, plus these bits. Every byte of local memory is
 * taken from the cache, which is what samples with wide offsets depend on. */
typedef int2 post;
#define HAS_STEP_ACROSS 2
#define IS_MARKED 1

typedef struct team_memory {
    post corners[POSTS(post)];
    site sites[TAPS];
    int rows[TILE_ROWS];
} team_memory;

/* `split` teams share each row and group. */
INLINE tile open_team_tile(const cldf_geometry *g, tiling from, int number, int split,
                           local team_memory *m)
{
    ROLLED (int tap = get_local_id(0); tap < TAPS; tap += get_local_size(0))
        m->sites[tap] = site_of(&g->anchor, tap);
    tile t = open_tile(g, from, number, m->rows);
    t.task = (uint)get_local_id(0) / (LANES * split);
    return t;
}

/* A team keeps its group, and takes one row of the tile in each *pass* of the work-group. */
INLINE int own_group(const tile *t)
{
    return t->first_group + (t->task & ((1 << t->set_shift) - 1));
}

INLINE int own_place(const tile *t, int first)
{
    return first + (t->task >> t->set_shift);
}

/* Whether any work-item in step with this one has a row. A vote also tells the compiler that the
 * warp stays together. */
INLINE bool rows_remain(const tile *t, int first)
{
#if PTX
    int any;
    __asm__ __volatile__("{.reg .pred p; setp.lt.s32 p, %1, %2; vote.sync.any.pred p, p, -1;"
                         "selp.s32 %0, 1, 0, p;}"
                         : "=r"(any)
                         : "r"(own_place(t, first)), "r"(t->count));
    return any;
#else
    return first < t->count;
#endif
}

#define FOR_PASSES(first, t)                                                                       \
    ROLLED (int first = 0; rows_remain(&(t), first); first += (t).pass_rows)

#if PTX && TAPS <= 8 * LANES
#define FOR_ROUNDS(first_tap) UNROLLED (int first_tap = 0; first_tap < TAPS; first_tap += LANES)
#else
#define FOR_ROUNDS(first_tap) ROLLED (int first_tap = 0; first_tap < TAPS; first_tap += LANES)
#endif

INLINE int own_tap(int first_tap)
{
    return first_tap + OWN_LANE;
}

INLINE bool has_own_tap(int first_tap)
{
    return TAPS % LANES == 0 || first_tap + LANES <= TAPS || own_tap(first_tap) < TAPS;
}

/* A lane with no tap in this round takes that of its first round again. */
INLINE int valid_tap(int first_tap)
{
    return has_own_tap(first_tap) ? own_tap(first_tap) : MIN(own_tap(0), TAPS - 1);
}

/* From this lane's first tap to its tap in this round, where a dense tap takes `size` elements. As
 * a constant it costs no instruction. */
INLINE int to_round(const cldf_geometry *g, const cldf_point_strides *layout, int size,
                    int first_tap)
{
    if (DENSE_TAPS)
        return has_own_tap(first_tap) ? size * first_tap : 0;
    return tap_at(&g->anchor, layout, valid_tap(first_tap)) -
           tap_at(&g->anchor, layout, valid_tap(0));
}

/* A row and group. Teams past the tile's last row repeat it, so that their loads stay in range. */
typedef struct task {
    bool exists;
    int row, group;
    pixel p;
    points from;       /* Offsets and masks start at this lane's first tap. */
    float2 normaliser; /* With OWN_SOFTMAX. */
} task;

INLINE long own_bytes(const cldf_geometry *g, const cldf_point_strides *layout, int type,
                      const task *own)
{
    const int in_row =
        DENSE_TAPS ? valid_tap(0) * (int)layout->point : tap_at(&g->anchor, layout, valid_tap(0));
    return (long)(point_at(g, layout, own->p, own->group, 0) + in_row) * BYTES_OF(type);
}

INLINE task own_task(points all, const tile *t, int first)
{
    const cldf_geometry *g = all.g;
    const int place = own_place(t, first);
    const int last = min(place, t->count - 1);
    task own = {place < t->count, t->image * g->rows.value + t->rows[last], own_group(t),
                pixel_in_tile(g, t, last), all};
    own.from.offsets += own_bytes(g, &g->offset, OFFSET_TYPE, &own);
    own.from.masks += own_bytes(g, &g->mask, MASK_TYPE, &own);
    KEEP(own.from.offsets);
    KEEP(own.from.masks);
    return own;
}

/* All but its frame, which is mostly in the cache and would take many registers. */
INLINE point load_own_point(const task *own, int first_tap)
{
    points at = own->from;
    at.offsets += (long)to_round(at.g, &at.g->offset, 2, first_tap) * BYTES_OF(OFFSET_TYPE);
    at.masks += (long)to_round(at.g, &at.g->mask, 1, first_tap) * BYTES_OF(MASK_TYPE);
    return load_point(at, (pixel){0}, 0, 0);
}

/* Whether this lane has a sample in the round. It is a constant for all lanes but a few. */
INLINE bool is_posted(int first_tap, int lane)
{
    return TAPS % LANES == 0 || lane < TAPS % LANES || first_tap + lane < TAPS;
}

/* Locates this lane's sample from *loaded, and starts loading that of its next round. */
INLINE located locate_and_advance(local const team_memory *m, const task *own, int first_tap,
                                  int next_tap, point *loaded)
{
    const cldf_geometry *g = own->from.g;
    const site at = m->sites[valid_tap(first_tap)];
    loaded->f = load_frame(&g->anchor, own->from.frames, own->row, own->group, at);
#if OWN_SOFTMAX
    loaded->f.normaliser = own->normaliser;
#endif
    const located l = locate_at_site(g, own->p, at, *loaded);
    if (next_tap < TAPS)
        *loaded = load_own_point(own, next_tap);
    return l;
}

/* This lane's vector of the first pixel of its image and group. */
INLINE global const stored_vec *own_vectors(global const char *images,
                                            const cldf_image_strides *layout, const tile *t)
{
    global const stored_vec *first = VECTORS(global const stored_vec, images) +
                                     (level_origin(layout, t->image, own_group(t), 0) + OWN_VECTOR);
    KEEP(first);
    return first;
}

/* The mark is for the kernel's own use. */
INLINE post post_for(const located *l, const cldf_image_strides *layout, bool mark)
{
    const clamped corners = clamped_corners(l, layout);
    const bool across = touches_image(&l->s) & is_between_pixels(&l->s, 1);
    return (post)(corners.near,
                  corners.down * 4 + (across ? HAS_STEP_ACROSS : 0) + mark * IS_MARKED);
}

INLINE void load_clamped(vec values[CORNERS], global const stored_vec *image,
                         const cldf_image_strides *layout, post p)
{
    const clamped corners = {p.x, p.y >> 2, p.y & HAS_STEP_ACROSS ? (int)layout->axis[2] : 0};
    UNROLLED (int k = 0; k < CORNERS; k++)
        values[k] = unpack(*CLAMPED_CORNER(image, corners, k));
}

#endif

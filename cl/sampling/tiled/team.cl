/* A *team* of LANES work-items reads the samples of one row and group, each lane its own vector of
 * the channels. They go in rounds: each lane locates one sample and posts it in local memory, and
 * then all lanes read all of the round's samples. So no position is worked out twice.
 *
 * SPLIT: the teams that share a row and group, and take turns at its rounds.
 * TAPS: the samples of a row and group.  WIDTH: its vectors, at most LANES.
 * PTX: 1 if 32 work-items run as a warp, and need not wait for the rest of their work-group. */
#ifndef SAMPLING_TILED_TEAM_CL
#define SAMPLING_TILED_TEAM_CL

#include "sampling/tiled/tile.cl"

#define ROUND (LANES * SPLIT)
#define IN_STEP (PTX ? 32 : GROUP) /* Work-items that meet at team_barrier. */
STATIC_ASSERT(IN_STEP % ROUND == 0, teams_do_not_span_warps);

/* Posts lie [lane][team], with a pitch that spares both their writers and readers bank conflicts.
 */
#define POST_PITCH (GROUP / LANES + MAX(8 / LANES, 1))
#define POSTS (LANES * POST_PITCH)

#define OWN_LANE ((int)(get_local_id(0) % LANES))
#define OWN_VECTOR MIN(OWN_LANE, WIDTH - 1)

INLINE int post_of(int lane)
{
    return lane * POST_PITCH + (uint)get_local_id(0) / LANES;
}

#if PTX
#define EXCHANGE_SIZE 1

INLINE void team_barrier(void)
{
    __asm__ __volatile__("bar.warp.sync -1;" ::: "memory");
}

/* The value of the work-item whose number differs in the bit `distance`. */
INLINE float4 from_partner(float4 value, int distance, local float4 *exchange)
{
    UNROLLED (int i = 0; i < 4; i++)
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

INLINE float4 from_partner(float4 value, int distance, local float4 *exchange)
{
    team_barrier();
    exchange[get_local_id(0)] = value;
    team_barrier();
    return exchange[get_local_id(0) ^ distance];
}
#endif

/* A row and group. Teams past the tile's last repeat it, so that their loads stay in range. */
typedef struct task {
    bool exists;
    int row, group;
    pixel p;
} task;

/* Whether any work-item in step with this one has a task, when the work-group is at `first`. */
INLINE bool tasks_remain(const tile *t, const cldf_row_tiles *tiles, int first)
{
    const int skipped = PTX ? (uint)get_local_id(0) / IN_STEP * (IN_STEP / ROUND) : 0;
    return first + skipped < t->count << tiles->set_shift;
}

INLINE task own_task(const cldf_geometry *g, const tile *t, const cldf_row_tiles *tiles, int first)
{
    const int number = first + (uint)get_local_id(0) / ROUND, place = number >> tiles->set_shift;
    const int last = min(place, t->count - 1);
    return (task){place < t->count, t->image * g->rows.value + t->rows[last],
                  t->first_group + number - (place << tiles->set_shift), pixel_in_tile(g, t, last)};
}

INLINE int own_tap(int first_tap)
{
    return first_tap + (uint)get_local_id(0) % ROUND;
}

/* Whether some team has a sample from this lane. It is a constant for all lanes but a few. */
INLINE bool is_posted(int first_tap, int lane)
{
    return TAPS % ROUND == 0 || lane < TAPS % ROUND || first_tap + lane < TAPS;
}

/* Locates this lane's sample from *loaded, and starts loading that of the next round. */
INLINE located locate_and_advance(points all, const task *own, int first_tap, point *loaded)
{
    const located l = locate_point(all.g, own->p, min(own_tap(first_tap), TAPS - 1), *loaded);
    if (first_tap + ROUND < TAPS)
        *loaded = load_point(all, own->p, own->group, min(own_tap(first_tap + ROUND), TAPS - 1));
    return l;
}

/* The near corner's vector, and the steps down and across to the others. A corner outside the image
 * moves onto its neighbour, so loads need no conditions, and a sample that touches the image reads
 * only its own corners. All others read vector 0, which costs the cache least. */
INLINE int3 clamped_corners(const located *l, const cldf_image_strides *layout, const task *own)
{
    int near = level_origin(layout, own->p.image, own->group, l->first_position), step[2];
    UNROLLED (int a = 0; a < 2; a++) {
        const int stride = axis_stride(layout, l->s.size[1], a), last = l->s.size[a] - 1;
        near += min(max(l->s.cell[a], 0), last) * stride;
        step[a] = (uint)l->s.cell[a] < (uint)last ? stride : 0;
    }
    return touches_image(&l->s) ? (int3)(near, step[0], step[1]) : (int3)0;
}

INLINE void load_clamped(vec values[CORNERS], global const stored_vec *image, int4 corners)
{
    UNROLLED (int k = 0; k < CORNERS; k++)
        values[k] = unpack((image + corners.x + FAR(k, 0) * corners.y)[FAR(k, 1) * corners.z]);
}

#endif

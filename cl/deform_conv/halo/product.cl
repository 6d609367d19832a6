/* The columns' gradient, a step at a time: the output's gradient, which stays in registers, times
 * the packed weights.
 *
 * STAGES: 0 if each warp multiplies by itself, and reads the weights through the cache. Otherwise
 * warpgroups multiply, and the weights pass through a ring of that many steps in local memory. */
#ifndef DEFORM_CONV_HALO_PRODUCT_CL
#define DEFORM_CONV_HALO_PRODUCT_CL

#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/row_pairs.cl"
#if STAGES
#include "common/warpgroup.cl"
#endif

/* Of the output's gradient in its rows, a lane holds one vector of each block. */
typedef struct held_gradient {
    uint4 of_row[PAIR][OUTPUT_BLOCKS];
} held_gradient;

INLINE bool is_padding(int block, int vectors)
{
    return block == OUTPUT_BLOCKS - 1 && 4 * block + QUAD_LANE >= vectors;
}

/* grad_output starts at the weight group, which has so many vectors. pitch counts those too. */
INLINE void start_holding(held_gradient *held, const cldf_geometry *g, row_pair rows,
                          global const uint4 *grad_output, int pitch, int vectors)
{
    UNROLLED (int r = 0; r < PAIR; r++) {
        global const uint4 *row =
            grad_output + (flat_index(g, rows.p) + (r & rows.count / 2)) * pitch;
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
            held->of_row[r][block] =
                load_now(row + (is_padding(block, vectors) ? 0 : 4 * block + QUAD_LANE));
    }
}

/* Clears what does not exist, and returns the norm of each row. It may be called again. */
INLINE float2 finish_holding(held_gradient *held, int rows, int vectors, local uint *model)
{
    /* Masking gives the words new registers. The compiler would otherwise leave them in the order
     * of the load, and copy them into a fragment's for every instruction. */
    UNROLLED (int r = 0; r < PAIR; r++)
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
            held->of_row[r][block] &= opaque(-(r < rows && !is_padding(block, vectors)));
    float4 squares = 0;
    UNROLLED (int r = 0; r < PAIR; r++)
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
            vec values = unpack(held->of_row[r][block]);
            UNROLLED (int i = 0; i < VEC; i++)
                ELEMENT(squares, r) = add_square(ELEMENT(squares, r), DTYPE, ELEMENT(values, i));
        }
    squares = sum_over_lanes(squares, PAIR, 1, 4, model);
    return (float2)(norm_of(squares.x), norm_of(squares.y));
}

#if STAGES
#define PRODUCT_WARPS 4
STATIC_ASSERT(WARPS % PRODUCT_WARPS == 0, whole_warpgroups);
typedef struct ring {
    uint4 stages[STAGES][STEP_FRAGMENTS];
    ulong filled[STAGES]; /* Signals. */
    uint readers[STAGES]; /* The warps that are done with the stage. */
} ring;
#else
#define PRODUCT_WARPS 1
typedef uint4 ring;
#endif

/* A work-group's way through the packed weights, which start again after the last stack. */
typedef struct weight_stream {
    global const uint4 *packed;
    local ring *ring;
    int length, next, left;   /* In steps. The last two are of those not yet loaded. */
    int last_run, last_start; /* With that many steps left, it jumps there. */
    int stage, phase, warps;
} weight_stream;

INLINE global const uint4 *take_step(weight_stream *s)
{
    s->next = s->left == s->last_run ? s->last_start : s->next;
    global const uint4 *step = s->packed + s->next * STEP_FRAGMENTS;
    s->next = s->next + 1 == s->length ? 0 : s->next + 1;
    s->left--;
    return step;
}

#if !STAGES
INLINE void open_stream(weight_stream *s)
{
}

INLINE void start_multiplying(float4 sums[4], const held_gradient *held, weight_stream *s,
                              local uint *model)
{
    global const uint4 *fragments = take_step(s) + LANE;
    UNROLLED (int i = 0; i < 4; i++)
        sums[i] = 0;
    WARP_LOOP (int i = 0; i < 4 * OUTPUT_BLOCKS; i++)
        sums[i % 4] = multiply_vectors(held->of_row[0][i / 4], held->of_row[1][i / 4],
                                       fragments[i * 32], sums[i % 4], model);
}

INLINE bool finish_multiplying(float4 sums[4], weight_stream *s)
{
    return false;
}

INLINE void end_step(weight_stream *s, bool was_last)
{
}
#else
/* Loads the next step into the current stage, if this work-item is the one to. */
INLINE void end_step(weight_stream *s, bool was_last)
{
    const bool exists = s->left > 0;
    global const uint4 *step = take_step(s);
    if (was_last && exists)
        copy_in_bulk(s->ring->stages[s->stage], step, STEP_FRAGMENTS, s->ring->filled + s->stage);
    meet_lanes();
    s->phase ^= s->stage == STAGES - 1;
    s->stage = s->stage == STAGES - 1 ? 0 : s->stage + 1;
}

/* A barrier must come before the first product. */
INLINE void open_stream(weight_stream *s)
{
#if PTX
    if (LOCAL_ID == 0) {
        UNROLLED (int stage = 0; stage < STAGES; stage++) {
            init_signal(s->ring->filled + stage, 1);
            s->ring->readers[stage] = 0;
        }
        fence_for_async();
    }
#endif
    WARP_LOOP (int stage = 0; stage < STAGES; stage++)
        end_step(s, LOCAL_ID == 0);
    s->phase = 0;
}

/* One instruction takes 16 outputs. Its part of a stage is [8 columns][8 outputs][column] of
 * vectors, with no swizzle. */
#define INSTRUCTION_VECTORS 64

INLINE uint4 fragment_of(const held_gradient *held, int instruction)
{
    const uint4 left = held->of_row[0][instruction / 2], right = held->of_row[1][instruction / 2];
    return instruction % 2 ? (uint4)(left.z, right.z, left.w, right.w)
                           : (uint4)(left.x, right.x, left.y, right.y);
}

#if PTX
INLINE void start_multiplying(float4 sums[4], const held_gradient *held, weight_stream *s,
                              local uint *model)
{
    const ulong strides = 8ul << 16 | 16ul << 32; /* In vectors: by 8 outputs, and by 8 columns. */
    const uint first = (shared_address(s->ring->stages[s->stage]) & 0x3ffff) / sizeof(uint4);
    float *d = (float *)sums;
    await_phase(s->ring->filled + s->stage, s->phase);
    begin_products();
#define FOUR_SUMS(use, i) use(d[i]), use(d[i + 1]), use(d[i + 2]), use(d[i + 3])
#define HELD_PRODUCT(use, adds)                                                                    \
    __asm__ __volatile__(                                                                          \
        "wgmma.mma_async.sync.aligned.m64n32k16.f32." OPERAND_TYPES                                \
        " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15},"                 \
        " {%16, %17, %18, %19}, %20, " adds ", 1, 1, 0;"                                           \
        : FOUR_SUMS(use, 0), FOUR_SUMS(use, 4), FOUR_SUMS(use, 8), FOUR_SUMS(use, 12)              \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b))
    UNROLLED (int i = 0; i < 2 * OUTPUT_BLOCKS; i++) {
        const uint4 a = fragment_of(held, i);
        const ulong b = strides + first + i * INSTRUCTION_VECTORS;
        if (i == 0)
            HELD_PRODUCT("=f", "0");
        else
            HELD_PRODUCT("+f", "1");
    }
    __asm__ __volatile__("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Returns true in one lane of the last warp to be done with the stage. */
INLINE bool finish_multiplying(float4 sums[4], weight_stream *s)
{
    __asm__ __volatile__("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    UNROLLED (int i = 0; i < 16; i++)
        __asm__ __volatile__("" : "+f"(((float *)sums)[i]));
    uint before = 0;
    __asm__ __volatile__(
        "{.reg .pred p; setp.eq.u32 p, %3, 0; @p atom.shared.inc.u32 %0, [%1], %2;}"
        : "+r"(before)
        : LOCAL_ADDRESS(s->ring->readers + s->stage), "r"(s->warps - 1), "r"(LANE)
        : "memory");
    return before == s->warps - 1;
}
#else
INLINE void start_multiplying(float4 sums[4], const held_gradient *held, weight_stream *s,
                              local uint *model)
{
    local const uint *words = (local const uint *)s->ring->stages[s->stage] + LANE;
    UNROLLED (int i = 0; i < 4; i++)
        sums[i] = 0;
    WARP_LOOP (int i = 0; i < 8 * OUTPUT_BLOCKS; i++)
        sums[i % 4] = mma(DTYPE, fragment_of(held, i / 4),
                          (uint2)(words[i * 64], words[i * 64 + 32]), sums[i % 4], model);
}

INLINE bool finish_multiplying(float4 sums[4], weight_stream *s)
{
    return LOCAL_ID == 0;
}
#endif
#endif

#endif

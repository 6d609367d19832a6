/* A warp's *block*: 16 rows of a bundle in local memory, and its product with the weights.
 *
 * A *team* of eight lanes moves one row at a time, and so one whole cache line. No zero ever stands
 * between two weight groups in a product, as it would carry an infinity from one to the other. */
#ifndef DEFORM_CONV_GROUPED_BLOCK_CL
#define DEFORM_CONV_GROUPED_BLOCK_CL

#include "common/lanes.cl"
#include "deform_conv/grouped/fragments.cl"
#include "sampling/geometry.cl"

#define ROWS CLDF_BUNDLE_ROWS
#define TEAM (LANE >> 3)
#define TEAM_LANE (LANE & 7)
#define TEAMS (32 / BUNDLE_VECTORS)
#define TEAM_ROWS (ROWS / TEAMS)
STATIC_ASSERT(RANK == 2 && !WIDE, two_axes_and_32_bit_offsets);

typedef struct block {
    uint4 vectors[ROWS * BUNDLE_VECTORS];
} block;

/* The same vector of eight rows lies in different banks. */
#define VECTOR_IN(block, row, vector)                                                              \
    (block)->vectors[(row)*BUNDLE_VECTORS + ((vector) ^ ((row)&7))]

typedef struct bundle {
    int number, offset_group, first_vector; /* The last is within the offset group. */
} bundle;

INLINE bundle bundle_numbered(const cldf_bundles *bundles, int number)
{
    bundle b = {number, number};
    b.first_vector = peel(&b.offset_group, bundles->per_offset_group) * BUNDLE_VECTORS;
    return b;
}

/* Rows run in strip order. Those past the last repeat it. */
INLINE pixel pixel_or_last(const cldf_geometry *g, const cldf_bundles *bundles, int row)
{
    return pixel_of_row(g, min(row, bundles->rows - 1));
}

typedef union tap_weights {
    uint4 vectors[WEIGHT_VECTORS];
    uint words[BUNDLE_VECTORS][GROUP_VECTORS];
} tap_weights;

INLINE void load_tap_weights(tap_weights *w, global const char *packed, const cldf_geometry *g,
                             bundle b, int tap)
{
    global const uint4 *own = VECTORS(global const uint4, packed) +
                              (b.number * g->taps.value + tap) * WEIGHT_VECTORS * 32;
    UNROLLED (int i = 0; i < WEIGHT_VECTORS; i++)
        w->vectors[i] = own[i * 32 + LANE];
}

/* As mma, but 8 terms deep. */
INLINE float4 short_mma(uint2 a, uint b, float4 sum, local uint *model)
{
#if PTX
    float x = sum.x, y = sum.y, z = sum.z, w = sum.w;
#define SHORT_MMA(operand)                                                                         \
    __asm__ __volatile__("mma.sync.aligned.m16n8k8.row.col.f32." operand "." operand ".f32 "       \
                         "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"                     \
                         : "+f"(x), "+f"(y), "+f"(z), "+f"(w)                                      \
                         : "r"(a.x), "r"(a.y), "r"(b))
    if (DTYPE == F16)
        SHORT_MMA("f16");
    else
        SHORT_MMA("bf16");
    return (float4)(x, y, z, w);
#else
    return mma(DTYPE, (uint4)(a, 0, 0), (uint2)(b, 0), sum, model);
#endif
}

/* Each half of the quad has the terms of one weight group, and gets the sums of the same. */
INLINE float4 multiply_halves(uint2 a, uint b, float4 sum, local uint *model)
{
    WARP_LOOP (int side = 0; side < 2; side++) {
        const bool own = QUAD_LANE / 2 == side;
        const float4 product = short_mma(own ? a : 0, b, sum, model);
        sum = own ? product : sum;
    }
    return sum;
}

/* Of each vector, a lane has elements 2 QUAD_LANE and the next, in rows QUAD and QUAD + 8. */
typedef struct block_sums {
    float4 of_vector[BUNDLE_VECTORS];
} block_sums;

/* An instruction takes a pair of vectors, whose weight groups have these vectors of results. */
#define PAIR_RESULTS MAX(GROUP_VECTORS, 2)

INLINE int first_result(int pair)
{
    return 2 * pair / PAIR_RESULTS * PAIR_RESULTS;
}

/* The line that a lane gives load_matrices, for both halves of the rows in two vectors. */
INLINE local const uint4 *matrix_line(local const block *from, int pair)
{
    return &VECTOR_IN(from, LANE % ROWS, 2 * pair + LANE / ROWS);
}

/* Adds to the lane's upper row and to its lower one, each only if it is wanted. */
INLINE void multiply_block(block_sums *sums, local const block *from, const tap_weights *w,
                           bool upper, bool lower, local uint *model)
{
    WARP_LOOP (int pair = 0; pair < BUNDLE_VECTORS / 2; pair++) {
        const uint4 a = load_matrices(matrix_line(from, pair), false, model);
        WARP_LOOP (int i = 0; i < PAIR_RESULTS; i++) {
            const uint *b = w->words[first_result(pair) + i] + 2 * pair % GROUP_VECTORS;
            float4 *kept = &sums->of_vector[first_result(pair) + i];
#if WIDTH > VEC
            const float4 sum = mma(DTYPE, a, (uint2)(b[0], b[1]), *kept, model);
#elif WIDTH == VEC
            const float4 sum = short_mma(i ? a.zw : a.xy, b[0], *kept, model);
#else
            const float4 sum = multiply_halves(i ? a.zw : a.xy, b[0], *kept, model);
#endif
            *kept = (float4)(upper ? sum.xy : kept->xy, lower ? sum.zw : kept->zw);
        }
    }
}

#endif

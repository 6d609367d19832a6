/* A slow model of common/warp.cl in plain OpenCL, so that machines with no NVIDIA GPU can test the
 * kernels that use it. Lanes exchange their fragments through local memory. */
#ifndef COMMON_WARP_MODEL_CL
#define COMMON_WARP_MODEL_CL

#define WARP_LOOP ROLLED
#define EXCHANGE_WORDS 6

INLINE void pin_loads(void)
{
}

INLINE uint4 load_uncached(global const uint4 *from)
{
    return *from;
}

INLINE uint low_halves(uint2 words)
{
    return (words.x & 0xffffu) | words.y << 16;
}

INLINE uint high_halves(uint2 words)
{
    return words.x >> 16 | (words.y & 0xffff0000u);
}

/* Shows this lane's words to its warp, and returns those of the warp's first lane. */
INLINE local const uint *exchange(local uint *model, uint4 first, uint2 second)
{
    const int id = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore4(first, 0, model + id * EXCHANGE_WORDS);
    vstore2(second, 0, model + id * EXCHANGE_WORDS + 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    return model + id / 32 * 32 * EXCHANGE_WORDS;
}

INLINE float from_other_lane(float value, int distance, local uint *model)
{
    return as_float(
        exchange(model, as_uint(value), 0)[(get_local_id(0) % 32 ^ distance) * EXCHANGE_WORDS]);
}

INLINE uint4 load_matrices(local const uint4 *line, bool transpose, local uint *model)
{
    local const uint *warp = exchange(model, *line, 0);
    const int down = get_local_id(0) % 32 / 4, along = get_local_id(0) % 4;
    uint words[4];
    for (int m = 0; m < 4; m++) {
        local const uint *lines = warp + 8 * m * EXCHANGE_WORDS;
        const uint low = lines[2 * along * EXCHANGE_WORDS + down / 2] >> down % 2 * 16;
        const uint high = lines[(2 * along + 1) * EXCHANGE_WORDS + down / 2] >> down % 2 * 16;
        words[m] = transpose ? (low & 0xffffu) | high << 16 : lines[down * EXCHANGE_WORDS + along];
    }
    return vload4(0, words);
}

INLINE float word_product(int type, uint a, uint b)
{
    if (type == F32)
        return as_float(a & 0xffffe000u) * as_float(b & 0xffffe000u);
    const float2 products = unpack_pair(type, a) * unpack_pair(type, b);
    return products.x + products.y;
}

INLINE float4 mma(int type, uint4 a, uint2 b, float4 sum, local uint *model)
{
    local const uint *warp = exchange(model, a, b);
    const int down = get_local_id(0) % 32 / 4, along = get_local_id(0) % 4;
    for (int i = 0; i < 4; i++)
        for (int word = 0; word < 8; word++) {
            const int row_lane = 4 * down + word % 4;
            const int column_lane = 4 * (2 * along + i % 2) + word % 4;
            ELEMENT(sum, i) +=
                word_product(type, warp[row_lane * EXCHANGE_WORDS + word / 4 * 2 + i / 2],
                             warp[column_lane * EXCHANGE_WORDS + 4 + word / 4]);
        }
    return sum;
}

INLINE uint round_to_tf32(uint word)
{
    return isnan(as_float(word)) ? 0x7fc00000u : (word + 0x1000u) & 0xffffe000u;
}

#endif

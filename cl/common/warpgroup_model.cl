/* A slow model of the copies and products of common/warpgroup.cl, in plain OpenCL. Each ends before
 * it returns. */
#ifndef COMMON_WARPGROUP_MODEL_CL
#define COMMON_WARPGROUP_MODEL_CL

INLINE void fence_for_async(void)
{
}

INLINE void copy_in_bulk(local uint4 *to, global const uint4 *from, int vectors,
                         local ulong *signal)
{
    for (int i = 0; i < vectors; i++)
        to[i] = from[i];
}

typedef local const uint4 *operand;

INLINE operand operand_at(local const uint4 *first_line)
{
    return first_line;
}

INLINE uint own_warpgroup(void)
{
    return get_local_id(0) / 128;
}

/* As on the device, the swizzle follows from the address. */
INLINE uint operand_word(operand from, int line, int word)
{
    const operand plain = from + line / 8 * RUN_VECTORS + line % 8 * LINE_VECTORS + word / 4;
    const int in_run = (size_t)plain % SWIZZLE_BYTES / sizeof(uint4);
    const operand vector = plain - in_run + (in_run ^ in_run / LINE_VECTORS);
    return ((local const uint *)vector)[word % 4];
}

INLINE float2 operand_pair(operand from, int line, int word)
{
    return unpack_pair(DTYPE, operand_word(from, line, word));
}

INLINE void begin_products(void)
{
}

/* Two adjacent terms of a row or a column. */
INLINE float2 operand_terms(operand from, bool is_turned, int index, int pair)
{
    if (!is_turned)
        return operand_pair(from, index, pair);
    const operand block = from + index / 64 * BLOCK_VECTORS;
    const float4 both = (float4)(operand_pair(block, 2 * pair, index % 64 / 2),
                                 operand_pair(block, 2 * pair + 1, index % 64 / 2));
    return index % 2 ? both.odd : both.even;
}

INLINE void start_product(float sums[PRODUCT_SUMS], operand a, operand b, bool turns_a,
                          bool turns_b)
{
    const int id = get_local_id(0), row = id % 128 / 32 * 16 + id % 32 / 4, along = id % 4;
    ROLLED (int k = 0; k < 8; k++) {
        const float4 rows =
            (float4)(operand_terms(a, turns_a, row, k), operand_terms(a, turns_a, row + 8, k));
        ROLLED (int i = 0; i < PRODUCT_SUMS / 4; i++) {
            const int column = 8 * i + 2 * along;
            const float4 columns = (float4)(operand_terms(b, turns_b, column, k),
                                            operand_terms(b, turns_b, column + 1, k));
            vstore4(vload4(i, sums) + (rows.xxzz * columns.xzxz + rows.yyww * columns.ywyw), i,
                    sums);
        }
    }
}

/* All work-items must call it together. */
INLINE void start_fragment_product(int type, float sums[PRODUCT_SUMS], uint4 a, operand b,
                                   bool adds, local uint *model)
{
    local const uint *row = exchange(model, a, 0) + get_local_id(0) % 32 / 4 * 4 * EXCHANGE_WORDS;
    ROLLED (int i = 0; i < PRODUCT_SUMS; i++) {
        const int column = i / 4 * 8 + get_local_id(0) % 4 * 2 + i % 2;
        float sum = adds ? sums[i] : 0;
        ROLLED (int word = 0; word < 8; word++)
            sum += word_product(type, row[word % 4 * EXCHANGE_WORDS + word / 4 * 2 + i / 2 % 2],
                                operand_word(b, column, word));
        sums[i] = sum;
    }
}

INLINE void start_transposed_product(float sums[PRODUCT_SUMS], uint4 a, operand b, bool adds,
                                     local uint *model)
{
    local const uint *row = exchange(model, a, 0) + get_local_id(0) % 32 / 4 * 4 * EXCHANGE_WORDS;
    ROLLED (int i = 0; i < PRODUCT_SUMS / 2; i++) {
        const int column = i / 2 * 8 + get_local_id(0) % 4 * 2;
        const operand block = b + column / 64 * BLOCK_VECTORS;
        float2 sum = adds ? vload2(i, sums) : 0;
        ROLLED (int word = 0; word < 8; word++) {
            const float2 terms =
                unpack_pair(DTYPE, row[word % 4 * EXCHANGE_WORDS + word / 4 * 2 + i % 2]);
            sum += terms.x * operand_pair(block, 2 * word, column % 64 / 2) +
                   terms.y * operand_pair(block, 2 * word + 1, column % 64 / 2);
        }
        vstore2(sum, i, sums);
    }
}

INLINE uint4 settled(uint4 fragment)
{
    return fragment;
}

INLINE void finish_products(float *sums, int count)
{
}

#endif

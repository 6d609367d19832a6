/* A slow model of engines/subgroup_mad.cl in plain OpenCL, so that any machine can test the kernels
 * that use it. Lanes exchange their operands through local memory.
 *
 * It follows the makers' descriptions of D = A B + C, in their terms, and shares no layout with the
 * engine. On every unit a lane has one column of B and of D. */
#ifndef ENGINES_SUBGROUP_MODEL_CL
#define ENGINES_SUBGROUP_MODEL_CL

#define WARP_LOOP ROLLED
#define WARP_SIZE_ATTRIBUTE
#define EXCHANGE_WORDS 16

/* a_place and b_place give (lane, element) of term k of a row of A or a column of B. d_row gives
 * the row of a lane's sum i. */
#if ENGINE == CLDF_ENGINE_WMMA_GFX11
#define a_place(row, k) (int2)(row, k)
#define b_place a_place
#define d_row(lane, i) (2 * (i) + (lane) / 16)
#elif ENGINE == CLDF_ENGINE_WMMA_GFX12
#define a_place(row, k) (int2)((k) / 4 % 2 * 16 + (row), (k) / 8 * 4 + (k) % 4)
#define b_place a_place
#define d_row(lane, i) ((lane) / 16 * 8 + (i))
#elif ENGINE == CLDF_ENGINE_MFMA
#define a_place(row, k) (int2)((k) / 4 * 16 + (row), (k) % 4)
#define b_place a_place
#define d_row(lane, i) ((lane) / 16 * 4 + (i))
#else
#define a_place(row, k) (LANES == 8 ? (int2)((k) / 2, 2 * (row) + (k) % 2) : (int2)(k, row))
#define b_place(column, k) (int2)(column, k)
#define d_row(lane, i) (i)
#endif

/* gfx11 wants the same operands in both halves of a wave. The hardware may read either. */
INLINE float shown_element(local const uint *operands, int2 place)
{
    local const uint *word = operands + place.x * EXCHANGE_WORDS + place.y / 2;
    if (ENGINE == CLDF_ENGINE_WMMA_GFX11 && word[0] != word[16 * EXCHANGE_WORDS])
        return NAN;
    return decode(DTYPE, *word >> place.y % 2 * 16);
}

INLINE mad_sums matrix_mad(first_operand a, second_operand b, mad_sums sum, local uint *model)
{
    const int id = get_local_id(0), lane = id % LANES;
    barrier(CLK_LOCAL_MEM_FENCE);
    JOIN(vstore, FIRST_WORDS)(a, 0, model + id * EXCHANGE_WORDS);
    JOIN(vstore, SECOND_WORDS)(b, 0, model + id * EXCHANGE_WORDS + 8);
    barrier(CLK_LOCAL_MEM_FENCE);
    local const uint *warp = model + (id - lane) * EXCHANGE_WORDS;
    ROLLED (int k = 0; k < 16; k++) {
        const float factor = shown_element(warp + 8, b_place(lane % 16, k));
        ROLLED (int i = 0; i < MAD_SUMS; i++)
            ELEMENT(sum, i) += shown_element(warp, a_place(d_row(lane, i), k)) * factor;
    }
    return sum;
}

#endif

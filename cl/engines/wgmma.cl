/* The packing of the engines for warpgroups. They have no half for matmul/pipeline.cl: their
 * work-items have different roles, so their main loop is in deform_conv/ring. */
#ifndef ENGINES_WGMMA_CL
#define ENGINES_WGMMA_CL

#include "engines/dealt_column.cl"
#include "engines/split.cl"

/* A line of packed B is one k-block: [8 columns][plane][column][8 vectors], swizzled as
 * common/warpgroup.cl wants it, so that one plain copy brings in a tile's share. Only split
 * operands have a second plane, for their pairs. */
#define PACKED_TYPE DTYPE
#define PACKED_K (8 * VEC)
#define PACKED_PLANES (ENGINE == CLDF_ENGINE_WGMMA_SPLIT ? 2 : 1)

INLINE b_element packed_element(int vector, int i)
{
    const int column = (uint)vector / (64 * PACKED_PLANES) * 8 + (uint)vector / 8 % 8;
    return (b_element){((vector ^ column) & 7) * VEC + i, dealt_column(column)};
}

#if ENGINE != CLDF_ENGINE_WGMMA
#define PACKS_OWN_FORMAT 1

INLINE vec packed_value(int vector, vec value)
{
    if (ENGINE == CLDF_ENGINE_WGMMA_TF32)
        return as_float4(rounded_to_tf32(as_uint4(value)));
    const split_words parts = split(as_uint4(value), false);
    return as_float4((uint)vector / 64 % 2 ? parts.pairs : parts.high);
}
#endif

#endif

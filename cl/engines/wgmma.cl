/* The packing of the engine for warpgroups. It has no half for matmul/pipeline.cl: its work-items
 * have different roles, so its main loop is in deform_conv/ring. */
#ifndef ENGINES_WGMMA_CL
#define ENGINES_WGMMA_CL

#include "engines/dealt_column.cl"

/* A line of packed B is one k-block: [column][8 vectors], swizzled as common/warpgroup.cl wants it,
 * so that one plain copy brings in a tile's share. */
#define PACKED_TYPE DTYPE
#define PACKED_K (8 * VEC)

INLINE b_element packed_element(int vector, int i)
{
    const int column = (uint)vector / 8;
    return (b_element){((vector ^ column) & 7) * VEC + i, dealt_column(column)};
}

#endif

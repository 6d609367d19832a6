/* The gradients of offsets and masks, in kernels that find them slab by slab. If a slab is only a
 * part of its offset group, they are added up in `slope_sums`, [row][offset group][tap], for
 * finish_slopes.
 *
 * SLAB_VECTORS: vectors per slab. */
#ifndef DEFORM_CONV_TILED_SLAB_SLOPES_CL
#define DEFORM_CONV_TILED_SLAB_SLOPES_CL

#include "common/atomic.cl"
#include "deform_conv/tiled/params.h"
#include "sampling/slopes.cl"

INLINE void save_slopes(slope_results to, global char *slope_sums, const cldf_geometry *g,
                        const cldf_conv_tiles *tiles, const located *l, pixel p, int row, int group,
                        int tap, const float dots[CORNERS])
{
    const float4 found = slopes(&l->s, dots);
    if (tiles->offset_vectors.value == SLAB_VECTORS)
        store_slopes(to, g, l, p, group, tap, found);
    else
        atomic_add_quad(VECTORS(global float4, slope_sums),
                        (row * g->groups.value + group) * g->taps.value + tap, found, true);
}

/* One work-item stores the slopes of one sample. */
kernel void finish_slopes(cldf_geometry geometry, cldf_rows rows, CONST_BUFFER(slope_sums),
                          SLOPE_PARAMS)
{
    const sample_id s = sample_numbered(&geometry, get_global_id(0));
    located unscaled;
    UNROLLED (int a = 0; a < RANK; a++)
        unscaled.scale[a] = 1;
    if (s.row < rows.count)
        store_slopes(
            OPEN_SLOPES, &geometry, &unscaled, pixel_of_row(&geometry, rows.first + s.row), s.group,
            s.tap,
            VECTORS(
                global const float4,
                OPEN(slope_sums))[(s.row * geometry.groups.value + s.group) * geometry.taps.value +
                                  s.tap]);
}

#endif

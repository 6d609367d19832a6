/* The gradients of offsets and masks, for one tile in each work-group. */
#include "sampling/tiled/tile_slopes.cl"

kernel GROUP_OF_TEAMS void tiled_slopes(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                        cldf_image_strides layout, CONST_BUFFER(grad_output),
                                        int pitch, SLOPE_PARAMS, BUFFER(sums), int cleared)
{
    local slope_memory m;
    const slope_job job = {OPEN_POINTS,
                           OPEN(image),
                           &layout,
                           OPEN(grad_output),
                           pitch,
                           OPEN_SLOPES,
                           VECTORS(global float4, OPEN(sums)),
                           cleared};
    tile_slopes(&job, OPEN_TILING, get_group_id(0), &m);
}

/* For sums that are too many for the tasks above. One work-item clears one vector. */
kernel void clear_sums(BUFFER(sums), int count)
{
    if (get_global_id(0) < count)
        VECTORS(global float4, OPEN(sums))[get_global_id(0)] = 0;
}

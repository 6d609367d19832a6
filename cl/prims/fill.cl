#include "common/base.cl"

/* One work-item zeroes 16 bytes. */
kernel void zero(BUFFER(out), long count)
{
    if ((long)get_global_id(0) < count)
        VECTORS(global uint4, OPEN(out))[get_global_id(0)] = 0;
}

/* One work-item zeroes one element of `halves` 16-bit words, which strides count too. */
kernel void zero_view(BUFFER(out), long8 shape, long8 stride, long first, long end, int halves)
{
    long rest = first + (long)get_global_id(0), at = 0;
    if (rest >= end)
        return;
    long sizes[8], steps[8];
    vstore8(shape, 0, sizes);
    vstore8(stride, 0, steps);
    UNROLLED (int axis = 7; axis >= 0; axis--)
        if (sizes[axis] > 1) {
            at += rest % sizes[axis] * steps[axis];
            rest /= sizes[axis];
        }
    for (int i = 0; i < halves; i++)
        ((global ushort *)OPEN(out))[at + i] = 0;
}

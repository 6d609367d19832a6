/* One axis of a window whose sizes are kernel arguments. */

/* Half-open. */
typedef struct range {
    int first, end;
} range;

INLINE int reach_of(cldf_pool_axis axis)
{
    return (axis.taps - 1) * axis.dilation.value + 1;
}

/* The input coordinates of a window that are not padding, to be walked in steps of the dilation. */
INLINE range real_taps(cldf_pool_axis axis, int window, int size)
{
    const int start = window * axis.stride.value - axis.pad;
    const int skipped = quotient(max(-start, 0) + axis.dilation.value - 1, axis.dilation);
    return (range){start + skipped * axis.dilation.value, min(start + reach_of(axis), size)};
}

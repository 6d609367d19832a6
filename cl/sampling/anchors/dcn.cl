/* DCNv3 and DCNv4: a sample lies at the window's centre, plus scale times (tap + offset). Taps run
 * column by column. */
#include "sampling/anchors/window.cl"

INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, int tap,
                         const real offset[RANK], const frame *f)
{
#if DTYPE == F64
    const real scale = as_double(anchor->scale_bits);
#else
    const real scale = as_float((int)anchor->scale_bits);
#endif
    const cldf_anchor_window *w = &anchor->window;
    int column = tap + (tap >= anchor->hole);
    const int line = peel(&column, w->kernel_size[1]);
    l->first_position = l->first_cell = 0;
    UNROLLED (int a = 0; a < RANK; a++) {
        const int dilation = w->dilation[AXIS(a)];
        const int centre = dilation * (w->kernel_size[AXIS(a)].value - 1) >> 1;
        place_scaled_axis(&l->s, a, window_start(w, p, a) + centre,
                          scale * ((a == 0 ? line : column) * dilation - centre), scale, offset[a]);
        l->s.size[a] = w->in[AXIS(a)];
        l->scale[a] = scale;
    }
}

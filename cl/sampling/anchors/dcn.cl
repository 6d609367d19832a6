/* DCNv3 and DCNv4: a sample lies at the window's centre, plus scale times (tap + offset). Taps run
 * column by column. */

/* From the centre to the tap, in pixels. */
typedef struct __attribute__((aligned(RANK * sizeof(real)))) site {
    real shift[RANK];
} site;

#include "sampling/anchors/window.cl"

INLINE real offset_scale(const cldf_anchor_params *anchor)
{
#if DTYPE == F64
    return as_double(anchor->scale_bits);
#else
    return as_float((int)anchor->scale_bits);
#endif
}

INLINE int window_centre(const cldf_anchor_window *w, int a)
{
    return w->dilation[AXIS(a)] * (w->kernel_size[AXIS(a)].value - 1) >> 1;
}

INLINE site site_of(const cldf_anchor_params *anchor, int tap)
{
    const cldf_anchor_window *w = &anchor->window;
    int column = tap + (tap >= anchor->hole);
    const int line = peel(&column, w->kernel_size[1]);
    site at;
    UNROLLED (int a = 0; a < RANK; a++)
        at.shift[a] = offset_scale(anchor) *
                      ((a == 0 ? line : column) * w->dilation[AXIS(a)] - window_centre(w, a));
    return at;
}

INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, site at,
                         const real offset[RANK], const frame *f)
{
    const cldf_anchor_window *w = &anchor->window;
    l->first_position = l->first_cell = 0;
    UNROLLED (int a = 0; a < RANK; a++) {
        l->s.size[a] = w->in[AXIS(a)];
        l->scale[a] = offset_scale(anchor);
        place_scaled_axis(&l->s, a, window_start(w, p, a) + window_centre(w, a), at.shift[a],
                          l->scale[a], offset[a]);
    }
}

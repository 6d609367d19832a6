/* Deformable convolution: a sample lies at its tap's pixel, plus the offset. Taps are row-major. */
typedef int site;

#include "sampling/anchors/window.cl"

INLINE site site_of(const cldf_anchor_params *anchor, int tap)
{
    return tap;
}

INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, site tap,
                         const real offset[RANK], const frame *f)
{
    const cldf_anchor_window *w = &anchor->window;
    l->first_position = l->first_cell = 0;
    UNROLLED (int a = RANK - 1; a >= 0; a--) {
        const int step = a == 0 ? tap : peel(&tap, w->kernel_size[AXIS(a)]);
        place_axis(&l->s, a, window_start(w, p, a) + step * w->dilation[AXIS(a)], offset[a]);
        l->s.size[a] = w->in[AXIS(a)];
        l->scale[a] = 1;
    }
}

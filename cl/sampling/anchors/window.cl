/* What anchors with a sliding window share: the image is one level, and taps lie in one run.
 * They define `site` first. */

INLINE level level_numbered(const cldf_anchor_params *anchor, int number)
{
    return (level){{anchor->window.in[0], anchor->window.in[1], anchor->window.in[2]}};
}

INLINE index_t axis_stride(const cldf_image_strides *layout, int width, int a)
{
    return (index_t)layout->axis[AXIS(a)];
}

INLINE index_t tap_at(const cldf_anchor_params *anchor, const cldf_point_strides *layout, int tap)
{
    return tap * (index_t)layout->point;
}

/* A window has no frames. */
typedef char frame;

INLINE frame load_frame(const cldf_anchor_params *anchor, global const char *frames, int row,
                        int group, site at)
{
    return 0;
}

INLINE int window_start(const cldf_anchor_window *window, pixel p, int a)
{
    return p.out[a] * window->stride[AXIS(a)] - window->pad[AXIS(a)];
}

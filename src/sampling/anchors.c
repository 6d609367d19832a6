#include "sampling/anchors.h"

#include "base/arith.h"

#include <string.h>

int64_t cldf_level_cells(const struct cldf_level *level, int rank)
{
    int64_t cells = 1;
    for (int axis = 3 - rank; axis < 3; axis++)
        cells = cldf_mul_sat(cells, level->size[axis] + 1);
    return cells;
}

static cldf_anchor windowed(int id, size_t bytes, const cldf_sliding *window,
                            cldf_anchor_window *params)
{
    cldf_anchor anchor = {
        .id = id, .rank = window->axes, .level_count = 1, .bytes = (int32_t)bytes};
    anchor.levels[0].taps = (int32_t)cldf_volume(window->kernel);
    for (int axis = 0; axis < 3; axis++) {
        anchor.out[axis] = window->out[axis];
        anchor.levels[0].size[axis] = params->in[axis] = window->in[axis];
        params->stride[axis] = window->stride[axis];
        params->dilation[axis] = window->dilation[axis];
        params->pad[axis] = window->pad_begin[axis];
        params->kernel_size[axis] = cldf_divisor_of(window->kernel[axis]);
    }
    return anchor;
}

cldf_anchor cldf_anchor_for_conv(const cldf_sliding *window, cldf_anchor_params *params)
{
    return windowed(CLDF_ANCHOR_CONV, sizeof params->conv, window, &params->conv.window);
}

cldf_anchor cldf_anchor_for_dcn(const cldf_sliding *window, bool remove_center, double scale,
                                uint32_t dtype, cldf_anchor_params *params)
{
    cldf_dcn_anchor *dcn = &params->dcn;
    cldf_anchor anchor = windowed(CLDF_ANCHOR_DCN, sizeof *dcn, window, &dcn->window);
    dcn->hole = anchor.levels[0].taps / (remove_center ? 2 : 1);
    anchor.levels[0].taps -= remove_center;
    const float short_scale = (float)scale;
    uint32_t short_bits;
    memcpy(&short_bits, &short_scale, sizeof short_bits);
    dcn->scale_bits = short_bits;
    if (dtype == CLDF_F64)
        memcpy(&dcn->scale_bits, &scale, sizeof scale);
    return anchor;
}

cldf_anchor cldf_anchor_for_attention(const struct cldf_level *levels, int level_count,
                                      int64_t queries, int64_t points, cldf_anchor_params *params)
{
    cldf_anchor anchor = {.id = CLDF_ANCHOR_ATTENTION,
                          .rank = 2,
                          .out = {1, 1, (int32_t)queries},
                          .level_count = level_count,
                          .bytes = sizeof params->attention};
    memcpy(anchor.levels, levels, (size_t)level_count * sizeof *levels);
    int64_t positions = 0, cells = 0, taps = 0;
    for (int l = 0; l < CLDF_MAX_LEVELS; l++) {
        const struct cldf_level *level = &anchor.levels[l];
        params->attention.levels[l] = (cldf_attention_level){
            level->size[1], level->size[2], (int32_t)positions, (int32_t)cells, (int32_t)taps};
        positions += cldf_volume(level->size);
        cells += cldf_level_cells(level, anchor.rank);
        taps += level->taps;
    }
    params->attention.points = cldf_divisor_of(points);
    return anchor;
}

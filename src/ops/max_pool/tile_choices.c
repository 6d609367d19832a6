#include "ops/max_pool/tile_choices.h"

/* Named by lanes, rows and, where there are several, columns. Two lanes of 64-bit indices are the
 * widest access of a GPU. Only the channels-last backward has use for columns. */
enum { T1_4, T2_1, T2_2, T2_4, T4_1, T4_2, T8_2, T8_4, T16_2, T2_4_2, T2_4_3, T2_4_4, T8_2_2 };
static const cldf_choice tiles[] = {
    [T1_4] = {{1, 4, 1}},   [T2_1] = {{2, 1, 1}},   [T2_2] = {{2, 2, 1}},   [T2_4] = {{2, 4, 1}},
    [T4_1] = {{4, 1, 1}},   [T4_2] = {{4, 2, 1}},   [T8_2] = {{8, 2, 1}},   [T8_4] = {{8, 4, 1}},
    [T16_2] = {{16, 2, 1}}, [T2_4_2] = {{2, 4, 2}}, [T2_4_3] = {{2, 4, 3}}, [T2_4_4] = {{2, 4, 4}},
    [T8_2_2] = {{8, 2, 2}},
};
enum { ONE_COLUMN = T2_4_2, ANY_COLUMNS = CLDF_COUNT(tiles) };

static const cldf_knob knobs[] = {
    {"max_pool.channels_first.forward.strided", tiles, ONE_COLUMN, T2_1},
    {"max_pool.channels_first.forward.sliding", tiles, ONE_COLUMN, T2_4},
    {"max_pool.channels_first.backward.strided", tiles, ONE_COLUMN, T2_2},
    {"max_pool.channels_first.backward.sliding", tiles, ONE_COLUMN, T4_2},
    {"max_pool.channels_last.forward.strided", tiles, ONE_COLUMN, T2_2},
    {"max_pool.channels_last.forward.sliding", tiles, ONE_COLUMN, T2_4},
    {"max_pool.channels_last.backward.strided", tiles, ONE_COLUMN, T2_2},
    {"max_pool.channels_last.backward.sliding", tiles, ANY_COLUMNS, T2_4_2},
};

const cldf_knob *cldf_pool_tile_knob(bool channels_last, cldf_direction direction, bool sliding)
{
    return &knobs[4 * channels_last + 2 * (direction == CLDF_BACKWARD) + sliding];
}

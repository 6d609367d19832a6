#include "ops/deform_conv/tiled/choices.h"

enum { NARROW, UP_TO_64, UP_TO_128, LARGER, CLASSES };
enum { PLAIN, SHORT, FLOAT, ENGINE_KINDS };

/* A choice is {rows of the tile, columns, work-group size, work-groups per compute unit}. */
static const cldf_choice plain_small[] = {
    {{64, 64, 256, 3}}, {{64, 64, 128, 3}}, {{128, 64, 256, 2}}, {{128, 64, 128, 3}},
    {{64, 64, 64, 6}},  {{32, 64, 128, 5}}, {{64, 64, 128, 2}},  {{128, 64, 256, 1}},
};
static const cldf_choice plain_large[] = {
    {{64, 64, 256, 3}},   {{64, 128, 256, 2}}, {{64, 128, 128, 2}},  {{64, 128, 128, 3}},
    {{128, 128, 256, 1}}, {{64, 256, 256, 1}}, {{128, 128, 256, 2}}, {{64, 256, 256, 2}},
};
static const cldf_choice tensor_small[] = {
    {{64, 64, 128, 3}},  {{64, 64, 128, 4}}, {{128, 64, 256, 2}}, {{128, 64, 128, 3}},
    {{128, 64, 128, 2}}, {{64, 64, 64, 6}},  {{32, 64, 64, 8}},
};
static const cldf_choice tensor_large[] = {
    {{64, 128, 128, 3}},  {{64, 128, 128, 2}},  {{64, 128, 256, 2}},
    {{128, 128, 128, 2}}, {{128, 256, 256, 1}}, {{128, 128, 256, 1}},
};

/* CPUs take the first choice: they have a path of their own. */
#define KNOB(name, choices, gpu, nvidia)                                                           \
    {                                                                                              \
        "conv." name, choices, CLDF_COUNT(choices),                                                \
        {                                                                                          \
            gpu, nvidia, 0                                                                         \
        }                                                                                          \
    }
#define TENSOR_KNOB(name, choices, nvidia) KNOB(name, choices, 0, nvidia)

static const cldf_knob knobs[][ENGINE_KINDS][CLASSES] = {
    [CLDF_PRODUCT_FORWARD] = {{KNOB("forward.plain.narrow", plain_small, 2, 3),
                               KNOB("forward.plain.k64", plain_small, 2, 3),
                               KNOB("forward.plain.k128", plain_large, 1, 4),
                               KNOB("forward.plain.large", plain_large, 1, 5)},
                              {TENSOR_KNOB("forward.short.narrow", tensor_small, 6),
                               TENSOR_KNOB("forward.short.k64", tensor_small, 3),
                               TENSOR_KNOB("forward.short.k128", tensor_large, 2),
                               TENSOR_KNOB("forward.short.large", tensor_large, 4)},
                              {TENSOR_KNOB("forward.float.narrow", tensor_small, 0),
                               TENSOR_KNOB("forward.float.k64", tensor_small, 0),
                               TENSOR_KNOB("forward.float.k128", tensor_large, 1),
                               TENSOR_KNOB("forward.float.large", tensor_large, 4)}},
    [CLDF_PRODUCT_WEIGHTS] = {{KNOB("weights.plain.narrow", plain_small, 2, 1),
                               KNOB("weights.plain.k64", plain_small, 2, 5),
                               KNOB("weights.plain.k128", plain_large, 1, 2),
                               KNOB("weights.plain.large", plain_large, 1, 5)},
                              {TENSOR_KNOB("weights.short.narrow", tensor_small, 0),
                               TENSOR_KNOB("weights.short.k64", tensor_small, 5),
                               TENSOR_KNOB("weights.short.k128", tensor_large, 3),
                               TENSOR_KNOB("weights.short.large", tensor_large, 4)},
                              {TENSOR_KNOB("weights.float.narrow", tensor_small, 0),
                               TENSOR_KNOB("weights.float.k64", tensor_small, 5),
                               TENSOR_KNOB("weights.float.k128", tensor_large, 3),
                               TENSOR_KNOB("weights.float.large", tensor_large, 3)}},
    [CLDF_PRODUCT_COLUMNS] = {{KNOB("columns.plain.narrow", plain_small, 2, 1),
                               KNOB("columns.plain.k64", plain_small, 2, 1),
                               KNOB("columns.plain.k128", plain_large, 1, 3),
                               KNOB("columns.plain.large", plain_large, 1, 3)},
                              {TENSOR_KNOB("columns.short.narrow", tensor_small, 1),
                               TENSOR_KNOB("columns.short.k64", tensor_small, 1),
                               TENSOR_KNOB("columns.short.k128", tensor_large, 0),
                               TENSOR_KNOB("columns.short.large", tensor_large, 4)},
                              {TENSOR_KNOB("columns.float.narrow", tensor_small, 1),
                               TENSOR_KNOB("columns.float.k64", tensor_small, 1),
                               TENSOR_KNOB("columns.float.k128", tensor_large, 0),
                               TENSOR_KNOB("columns.float.large", tensor_large, 0)}},
    [CLDF_PRODUCT_FUSED] = {[SHORT] = {TENSOR_KNOB("fused.short.narrow", tensor_small, 6),
                                       TENSOR_KNOB("fused.short.k64", tensor_small, 1),
                                       TENSOR_KNOB("fused.short.k128", tensor_large, 0),
                                       TENSOR_KNOB("fused.short.large", tensor_large, 0)},
                            {TENSOR_KNOB("fused.float.narrow", tensor_small, 1),
                             TENSOR_KNOB("fused.float.k64", tensor_small, 6),
                             TENSOR_KNOB("fused.float.k128", tensor_large, 0),
                             TENSOR_KNOB("fused.float.large", tensor_large, 0)}},
};

const cldf_knob *cldf_conv_tile_knob(cldf_conv_product product, int engine, bool narrow,
                                     int64_t group_outputs)
{
    const int kind = engine == CLDF_ENGINE_PLAIN   ? PLAIN
                     : engine == CLDF_ENGINE_SHORT ? SHORT
                                                   : FLOAT;
    int size = group_outputs <= 128 ? UP_TO_128 : LARGER;
    if (group_outputs <= 64)
        size = narrow ? NARROW : UP_TO_64;
    return &knobs[product][kind][size];
}

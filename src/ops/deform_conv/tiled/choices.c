#include "ops/deform_conv/tiled/choices.h"

enum { NARROW, UP_TO_64, UP_TO_128, LARGER, CLASSES };
enum { PLAIN, SHORT, FLOAT, SUBGROUP, ENGINE_KINDS };

/* A choice is {rows of the tile, columns, work-group size, work-groups per compute unit}. */
static const cldf_choice plain_small[] = {
    {{64, 64, 256, 3}},  {{64, 64, 128, 3}},  {{128, 64, 256, 2}},
    {{128, 64, 128, 3}}, {{64, 64, 64, 6}},   {{32, 64, 128, 5}},
    {{64, 64, 128, 2}},  {{128, 64, 256, 1}}, {{128, 64, 256, 4}},
};
static const cldf_choice plain_large[] = {
    {{64, 64, 256, 3}},   {{64, 128, 256, 2}},  {{64, 128, 128, 2}},
    {{64, 128, 128, 3}},  {{128, 128, 256, 1}}, {{64, 256, 256, 1}},
    {{128, 128, 256, 2}}, {{64, 256, 256, 2}},  {{64, 128, 256, 4}},
};
static const cldf_choice tensor_small[] = {
    {{64, 64, 128, 3}},  {{64, 64, 128, 4}}, {{128, 64, 256, 2}}, {{128, 64, 128, 3}},
    {{128, 64, 128, 2}}, {{64, 64, 64, 6}},  {{32, 64, 64, 8}},
};
static const cldf_choice tensor_large[] = {
    {{64, 128, 128, 3}},  {{64, 128, 128, 2}},  {{64, 128, 256, 2}},
    {{128, 128, 128, 2}}, {{128, 256, 256, 1}}, {{128, 128, 256, 1}},
};
static const cldf_choice subgroup_small[] = {
    {{64, 64, 256, 4}}, {{64, 64, 128, 4}}, {{128, 64, 256, 2}},
    {{32, 64, 128, 8}}, {{64, 64, 256, 1}},
};
static const cldf_choice subgroup_large[] = {
    {{64, 128, 256, 3}}, {{64, 64, 256, 4}},   {{32, 128, 256, 4}}, {{128, 128, 256, 2}},
    {{64, 256, 256, 2}}, {{128, 128, 512, 1}}, {{64, 128, 256, 1}},
};

#define KNOB(name, choices, standard)                                                              \
    {                                                                                              \
        "conv." name, choices, CLDF_COUNT(choices), standard                                       \
    }
/* One knob for each class of layer. */
#define KNOBS(name, small, small_standard, large, large_standard)                                  \
    {                                                                                              \
        KNOB(name ".narrow", small, small_standard), KNOB(name ".k64", small, small_standard),     \
            KNOB(name ".k128", large, large_standard), KNOB(name ".large", large, large_standard)  \
    }
#define PLAIN_KNOBS(name) KNOBS(name, plain_small, 2, plain_large, 1)
#define TENSOR_KNOBS(name) KNOBS(name, tensor_small, 0, tensor_large, 0)
#define SUBGROUP_KNOBS(name) KNOBS(name, subgroup_small, 0, subgroup_large, 0)

static const cldf_knob knobs[][ENGINE_KINDS][CLASSES] = {
    [CLDF_PRODUCT_FORWARD] = {PLAIN_KNOBS("forward.plain"), TENSOR_KNOBS("forward.short"),
                              TENSOR_KNOBS("forward.float"), SUBGROUP_KNOBS("forward.subgroup")},
    [CLDF_PRODUCT_WEIGHTS] = {PLAIN_KNOBS("weights.plain"), TENSOR_KNOBS("weights.short"),
                              TENSOR_KNOBS("weights.float"), SUBGROUP_KNOBS("weights.subgroup")},
    [CLDF_PRODUCT_COLUMNS] = {PLAIN_KNOBS("columns.plain"), TENSOR_KNOBS("columns.short"),
                              TENSOR_KNOBS("columns.float"), SUBGROUP_KNOBS("columns.subgroup")},
    [CLDF_PRODUCT_FUSED] = {[SHORT] = TENSOR_KNOBS("fused.short"), TENSOR_KNOBS("fused.float")},
};

const cldf_knob *cldf_conv_tile_knob(const cldf_conv_problem *p, const cldf_engine *engine,
                                     cldf_product_kind kind, bool narrow)
{
    int engine_kind = p->dtype == CLDF_F32 ? FLOAT : SHORT;
    if (!engine->is_ptx)
        engine_kind = engine == &cldf_plain_engine ? PLAIN : SUBGROUP;
    int size = p->group_outputs <= 128 ? UP_TO_128 : LARGER;
    if (p->group_outputs <= 64)
        size = narrow ? NARROW : UP_TO_64;
    return &knobs[kind][engine_kind][size];
}

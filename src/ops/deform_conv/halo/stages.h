/* How the halo forward and weight gradient cut a convolution, and lay out their local memory.
 * cl/deform_conv/halo/stage/params.h explains the terms. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_STAGES_H
#define CLDF_OPS_DEFORM_CONV_HALO_STAGES_H

#include "deform_conv/halo/stage/params.h"
#include "ops/deform_conv/weights.h"

/* What a kernel's work-groups are like. */
typedef struct cldf_stage_form {
    int threads, loaders, resident;
    int stages;
    int most_lines, least_lines; /* Of a tile. */
    int least_held_lines;        /* With fewer, it is better to leave the points where they are. */
    bool has_gradient; /* Whether a stage also takes the tile's rows of the output's gradient. */
} cldf_stage_form;

typedef struct cldf_stage_plan {
    const cldf_conv_problem *p;
    cldf_stage_form form;
    cldf_channel_layout channels; /* As the tiled products pad them. */
    int output_blocks;
    bool held, held_weights;
    int64_t stage_bytes;
    cldf_stages stages;
} cldf_stage_plan;

/* Whether work-groups of this form can run the problem, and if so how. */
bool cldf_stage_plan_for(const cldf_device *device, const cldf_conv_problem *p,
                         cldf_stage_form form, cldf_stage_plan *plan);
int64_t cldf_stage_tiles(const cldf_stage_plan *plan); /* Per image. */
/* The share of the stacks' vectors that exist. */
double cldf_stack_use(const cldf_stage_plan *plan);
cldf_spec cldf_stage_spec(const cldf_device *device, const cldf_stage_plan *plan,
                          const cldf_sampler *sampler, const char *file);

#endif

/* What bench, tune and check work on: the chosen layers, each in every chosen variant. */
#ifndef CLDF_CLI_WORKLOAD_H
#define CLDF_CLI_WORKLOAD_H

#include "layers.h"
#include "workers.h"

typedef struct variant {
    const layer *row;
    const char *layout;
    char label[LAYER_NAME_SIZE + 32]; /* "resnet-c3 f16 nhwc" */
    verify_case test;
    verify_problem problem; /* Described. */
} variant;

extern struct workload {
    choice_list dtypes, layouts, patterns; /* An empty list keeps each layer's own. */
    double batch_scale, time_ms;
    layer_list layers;
    variant *variants;
    int64_t count;
} work;

/* Reads the options, and the layers of --layers or --case. */
void workload_read(void);
/* Drops the layers that the options leave out, and makes the variants of the others. */
void workload_expand(void);
void workload_prebuild(void);
/* Finds the knobs that the variants read and the fastest choice of each, which it prints and sets
 * in the session's context. In tuner.c. */
void workload_tune(void);

#endif

/* What bench, tune and check work on: chosen layers, each in every chosen variant. */
#ifndef CLDF_CLI_WORKLOAD_H
#define CLDF_CLI_WORKLOAD_H

#include "layers.h"
#include "workers.h"

/* As typed. NULL: not given. */
typedef struct workload_options {
    const char *layers, *replay, *set, *name, *dtype, *layout, *offsets, *batch_scale;
    const char *deterministic, *allow_tf32, *path, *jobs, *time;
    session_options session;
} workload_options;

/* clang-format off */
#define WORKLOAD_OPTIONS(given)                                                                    \
    {"--layers", "FILE", &(given).layers, "A table of layers", false},                             \
    {"--case", "TEXT", &(given).replay, "One case, as a failed check prints it", false},           \
    {"--set", "LIST", &(given).set, "Only the layers of these sets; * matches any text", false},   \
    {"--name", "LIST", &(given).name, "Only the layers with these names", false},                  \
    {"--dtype", "LIST", &(given).dtype, "f32, f16, bf16, f64; for pooling also i8 ... u64", false},\
    {"--layout", "LIST", &(given).layout, "nchw, nhwc", false},                                    \
    {"--offsets", "LIST", &(given).offsets, "normal, zero, smooth, wide, one-pixel", false},       \
    {"--batch-scale", "X", &(given).batch_scale, "Multiply each batch size, and round up", false}, \
    {"--deterministic", NULL, &(given).deterministic, "Ask for the same bits on each run", false}, \
    {"--allow-tf32", NULL, &(given).allow_tf32, "Let f32 products round to TF32", false},          \
    {"--path", "P", &(given).path, "Only this path: portable, neutral, or one from `info`", false},\
    {"--jobs", "N", &(given).jobs, "Processes that build kernels at once", false},                 \
    SESSION_OPTIONS((given).session)
#define TIME_OPTION(given)                                                                         \
    {"--time", "MS", &(given).time, "Time to spend on a figure (default 20; on a CPU 300)", false}
/* clang-format on */

typedef struct variant {
    const layer *row;
    const char *layout;
    char label[LAYER_NAME_SIZE + 32]; /* "resnet-c3 f16 nhwc" */
    verify_case test;
    verify_problem problem; /* Described. */
} variant;

typedef struct workload {
    const workload_options *given;
    choice_list dtypes, layouts, patterns; /* An empty list keeps each layer's own. */
    double batch_scale, time_ms;
    int64_t jobs;
    layer_list layers;
    variant *variants;
    int64_t count;
} workload;

/* Reads the options. A failure is a mistake on the command line. */
cldf_status workload_configure(const workload_options *given, int64_t default_jobs, workload *work);
/* Reads the layer file if there is one, drops the layers that the options leave out, and makes the
 * variants of the others. */
cldf_status workload_expand(workload *work);
void workload_free(workload *work);

/* Builds the tasks' kernels ahead, through the disk cache, if there are several jobs. With no tasks
 * it takes the variants. It reports no failure: each comes up again when its variant is measured.
 */
void workload_prebuild(const workload *work, crew team);

#endif

/* Benchmark results on standard output, as a table or as JSON. */
#ifndef CLDF_CLI_BENCH_OUTPUT_H
#define CLDF_CLI_BENCH_OUTPUT_H

#include "measure.h"
#include "workload.h"

typedef struct measurement {
    const variant *item;
    struct pass {
        cldf_report report; /* With no path if the problem has no such direction. */
        timing time;
        profile kernels;
    } passes[2]; /* By cldf_direction. */
    /* By slot: the file with its evidence, and for a result the distance between saved elements. */
    char files[VERIFY_SLOT_COUNT][48];
    int64_t steps[VERIFY_SLOT_COUNT];
} measurement;

typedef struct bench_output {
    const workload *work;
    const char *device;
    double copy_bandwidth; /* GB/s. */
    bool json, with_profile, with_evidence;
    int64_t printed;
} bench_output;

void bench_output_begin(const bench_output *out);
void bench_output_row(bench_output *out, const measurement *result);
void bench_output_end(const bench_output *out);

/* The rows as they were understood, as JSON. */
void bench_output_layers(const layer_list *layers);

#endif

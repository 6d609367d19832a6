/* A benchmark's result, and its JSON on standard output. */
#ifndef CLDF_CLI_BENCH_H
#define CLDF_CLI_BENCH_H

#include "measure.h"
#include "workload.h"

typedef struct measurement {
    const variant *item;
    buffers held;
    double copy_bandwidth, scratch_bytes; /* GB/s; and of the direction that needs more. */
    struct pass {
        const char *path, *engine; /* With no path, the problem has no such direction. */
        timing time;
        double bytes, copy_share; /* What it must move at least once, and how fast that was. */
        profile kernels;
    } passes[2]; /* By cldf_direction. */
    struct {
        char file[48];
        int64_t step; /* Between the saved elements. */
    } evidence[VERIFY_SLOT_COUNT];
} measurement;

/* Each item of the outermost list ends its line, so that no progress line erases it. */
void json_open(const char *key, char bracket);
void json_close(char bracket);
void bench_print_json(const measurement *result);
void bench_print_layer(const char *key, const layer *row);

#endif

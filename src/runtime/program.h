/* A context's programs, each built once, through the disk cache. Thread-safe. */
#ifndef CLDF_RUNTIME_PROGRAM_H
#define CLDF_RUNTIME_PROGRAM_H

#include "runtime/backend.h"
#include "runtime/disk_cache.h"
#include "runtime/spec.h"

typedef struct cldf_programs cldf_programs;

typedef struct cldf_kernel {
    void *handle; /* The back end's. It lasts as long as the programs. */
    int max_group_size;
} cldf_kernel;

/* Borrows backend and cache, and uses the cache's device and logger. */
cldf_status cldf_programs_create(cldf_backend *backend, const cldf_disk_cache *cache,
                                 cldf_programs **programs);
/* Takes NULL. */
void cldf_programs_destroy(cldf_programs *programs);

/* Builds the program on first use. A compiler error is remembered and returned again. */
cldf_status cldf_programs_kernel(cldf_programs *programs, const cldf_spec *spec, const char *name,
                                 cldf_kernel *kernel);
/* Brings the disk cache up to date with what the driver compiled at launches. */
void cldf_programs_save(cldf_programs *programs);
size_t cldf_programs_count(cldf_programs *programs);

#endif

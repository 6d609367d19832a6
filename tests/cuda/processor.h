/* The stand-in's GPU: the first OpenCL device that is a CPU. Everything runs at once and in order.
 * Its caller holds a lock. */
#ifndef TESTS_CUDA_PROCESSOR_H
#define TESTS_CUDA_PROCESSOR_H

#include "cldeform.h"

#include <stdbool.h>

bool processor_start(void);

typedef struct allocation {
    struct allocation *next;
    char *bytes;
    size_t size;
    int device;
    cl_mem buffer;
} allocation;

/* The bytes are not zero. NULL if there is no room. */
allocation *processor_allocate(size_t size, int device);
/* The allocation that holds this address, or NULL. */
allocation *processor_find(uint64_t address);
void processor_free(allocation *freed);

typedef struct module module;
typedef struct function function;

/* NULL, with the compiler's log, if it does not build. */
module *processor_build(const char *options, const char *source, char *log, size_t log_size);
void processor_unload(module *unloaded);
function *processor_function(module *owner, const char *name);
/* 0 for a pointer, and SIZE_MAX past the last parameter. */
size_t processor_parameter_size(const function *asked, size_t index);
/* args are as for cuLaunchKernel. */
bool processor_launch(const function *launched, const size_t groups[3], size_t group_size,
                      void **args);

#endif

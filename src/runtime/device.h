/* What a device offers. Everything else decides from these fields, never from vendor strings. */
#ifndef CLDF_RUNTIME_DEVICE_H
#define CLDF_RUNTIME_DEVICE_H

#include "cldeform.h"

#include <stdbool.h>

typedef enum cldf_family {
    CLDF_FAMILY_GPU, /* Any GPU or accelerator with no family of its own. */
    CLDF_FAMILY_NVIDIA,
    CLDF_FAMILY_CPU,
    CLDF_FAMILY_COUNT
} cldf_family;

/* The values are also those of ATOMIC_ADD in cl/common/atomic.cl. */
typedef enum cldf_atomic_add {
    CLDF_ATOMIC_COMPARE_AND_SWAP,
    CLDF_ATOMIC_NATIVE,
    CLDF_ATOMIC_PTX_QUAD, /* Never a device's own choice: the "scatter" path asks for it. */
} cldf_atomic_add;

enum { CLDF_LABEL_SIZE = 128 };

typedef struct cldf_device {
    cl_device_id id;
    char name[CLDF_LABEL_SIZE], platform[CLDF_LABEL_SIZE];
    char driver[CLDF_LABEL_SIZE], version[CLDF_LABEL_SIZE];
    cldf_family family;
    bool is_gpu;
    int compute_units;
    int max_group_size;
    int float_vector_width;
    int64_t local_bytes, max_alloc_bytes, global_bytes;
    bool fp64, int64_atomics;
    bool shares_host_memory;
    bool compiles_at_launch; /* The driver makes a kernel's machine code when it first runs. */
    int nvidia_capability;   /* 90 for compute capability 9.0; 0 without NVIDIA's own driver. */
    /* Runs the tensor-core kernels on a slow model of their instructions. Only tests set it. */
    bool emulate_tensor_cores;
    bool always_wide;           /* 64-bit offsets for tensors of any size. Only tests set it. */
    int kernel_group_limit;     /* If not 0, caps each kernel's own limit. Only tests set it. */
    cldf_atomic_add atomic_add; /* For F32. F64 always uses compare-and-swap. */
    const char *atomic_reason;  /* Why, as a phrase for people. */
    int atomic_language;        /* The OpenCL C version of the native add: 200 or 300. */
} cldf_device;

/* Fails with CLDF_ERROR_UNSUPPORTED, and says why, for a device that the library cannot use. */
cldf_status cldf_device_query(cl_device_id id, cldf_device *device);

enum { CLDF_MAX_DEVICES = 64 };
/* Every device of every platform, in the order that selectors number them. Fails with
 * CLDF_ERROR_NO_DEVICE, and says what to install, when there is none. */
cldf_status cldf_device_list(cl_device_id ids[CLDF_MAX_DEVICES], int *count);

#endif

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
    CLDF_ATOMIC_AMD, /* Compare-and-swap, unless a knob asks for AMD's own add. */
} cldf_atomic_add;

/* AMD's and Intel's matrix instructions. NVIDIA's follow from nvidia_capability. */
typedef enum cldf_matrix_unit {
    CLDF_UNIT_NONE,
    CLDF_UNIT_WMMA_GFX11,
    CLDF_UNIT_WMMA_GFX12,
    CLDF_UNIT_MFMA,
    CLDF_UNIT_DPAS_8, /* By the size of a sub-group. */
    CLDF_UNIT_DPAS_16,
    CLDF_UNIT_COUNT
} cldf_matrix_unit;

/* How large one launch may be. */
typedef enum cldf_grid_limit {
    CLDF_GRID_ANY,
    CLDF_GRID_32_BIT_ITEMS, /* Fewer than 2^32 work-items on each axis. */
    CLDF_GRID_CUDA,         /* Fewer than 2^31 work-groups on the first axis, 2^16 on the others. */
} cldf_grid_limit;

#define CLDF_POCL_PLATFORM "Portable Computing Language"
#define CLDF_CUDA_PLATFORM "CUDA driver"

enum { CLDF_LABEL_SIZE = 128, CLDF_ARCHITECTURE_SIZE = 16 };

typedef struct cldf_device {
    char name[CLDF_LABEL_SIZE], platform[CLDF_LABEL_SIZE];
    char driver[CLDF_LABEL_SIZE], version[CLDF_LABEL_SIZE];
    char architecture[CLDF_ARCHITECTURE_SIZE]; /* Such as "sm_90" or "gfx1100"; "" if unknown. */
    cldf_family family;
    bool is_gpu;
    int compute_units; /* Cores that each run whole work-groups. */
    int max_group_size, max_argument_bytes;
    cldf_grid_limit grid_limit;
    int float_vector_width;
    int64_t local_bytes, max_alloc_bytes, global_bytes;
    /* What a kernel may have if its local memory is one array. Only NVIDIA GPUs offer more than
     * local_bytes; 0 elsewhere. */
    int64_t large_local_bytes;
    bool fp64, int64_atomics;
    bool shares_host_memory;
    bool lacks_clblast;      /* Its back end is not OpenCL. */
    bool compiles_at_launch; /* The driver makes a kernel's machine code when it first runs. */
    int nvidia_capability;   /* 90 for compute capability 9.0; 0 without NVIDIA's own driver. */
    int rusticl_version;     /* Mesa's major version under that driver, and otherwise 0. */
    cldf_matrix_unit matrix_unit;
    /* Runs the matrix engines on a slow model of their instructions. Only tests set it. */
    bool emulate_tensor_cores;
    bool always_wide;           /* 64-bit offsets for tensors of any size. Only tests set it. */
    bool check_alignment;       /* Kernels check their vector accesses. Only tests set it. */
    bool short_launches;        /* Even small products take several launches. Only tests set it. */
    int kernel_group_limit;     /* If not 0, caps each kernel's own limit. Only tests set it. */
    cldf_atomic_add atomic_add; /* For F32. F64 always uses compare-and-swap. */
    const char *atomic_reason;  /* Why, as a phrase for people. */
    int atomic_language;        /* The OpenCL C version of the native add: 200 or 300. */
} cldf_device;

#endif

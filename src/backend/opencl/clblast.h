/* CLBlast, loaded at first need. Its few functions are declared here, so that the build does not
 * need it either. */
#ifndef CLDF_BACKEND_OPENCL_CLBLAST_H
#define CLDF_BACKEND_OPENCL_CLBLAST_H

#include "cldeform.h"
#include "os/libraries.h"

enum { CLDF_CLBLAST_ROW_MAJOR = 101, CLDF_CLBLAST_AS_STORED = 111, CLDF_CLBLAST_TRANSPOSED = 112 };

#define CLDF_CLBLAST_SHAPE int layout, int a_turn, int b_turn, size_t m, size_t n, size_t k
#define CLDF_CLBLAST_BATCH(x) cl_mem x, size_t x##_offset, size_t x##_pitch, size_t x##_stride
#define CLDF_CLBLAST_GEMM(real)                                                                    \
    CLDF_CLBLAST_SHAPE, real alpha, CLDF_CLBLAST_BATCH(a), CLDF_CLBLAST_BATCH(b), real beta,       \
        CLDF_CLBLAST_BATCH(c), size_t batch, cl_command_queue *queue, cl_event *event

/* Each returns 0, one of OpenCL's error codes, or one of CLBlast's own. */
typedef int cldf_clblast_f32_gemm(CLDF_CLBLAST_GEMM(float));
typedef int cldf_clblast_f64_gemm(CLDF_CLBLAST_GEMM(double));
typedef int cldf_clblast_copy_bytes(CLDF_CLBLAST_SHAPE, size_t a_offset, size_t a_pitch,
                                    size_t b_offset, size_t b_pitch, size_t c_offset,
                                    size_t c_pitch, cl_command_queue *queue, size_t *bytes);

typedef struct cldf_clblast {
    cldf_clblast_f32_gemm *f32_gemm;
    cldf_clblast_f64_gemm *f64_gemm;
    cldf_clblast_copy_bytes *f32_copy_bytes, *f64_copy_bytes;
} cldf_clblast;

/* NULL if it cannot be loaded. A process tries once. */
const cldf_clblast *cldf_clblast_load(void);
/* What to tell the user then. */
#define CLDF_CLBLAST_MISSING                                                                       \
    CLDF_CLBLAST_LIBRARY " did not load; install CLBlast (on Debian or Ubuntu, libclblast1)"

#endif

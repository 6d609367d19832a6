/* The host's side of cl/common/epilogue.cl. */
#ifndef CLDF_PRIMS_EPILOGUE_H
#define CLDF_PRIMS_EPILOGUE_H

#include "prims/image.h"

/* Only the form selects a program. The numbers are those of CLDF_FORM_PIECEWISE. */
typedef struct cldf_activation {
    int form;
    double slope, low, high;
} cldf_activation;

/* What follows the sums of some images. {0} only stores them. */
typedef struct cldf_epilogue {
    cldf_view bias;
    bool real_bias;    /* Whether the bias is F32 beside 16-bit data. */
    int residual_form; /* A CLDF_RESIDUAL_. */
    cldf_image residual;
    uint32_t real; /* The sums' type. */
    cldf_activation activation;
} cldf_epilogue;

/* Kernels then read the residual where it lies, `vec` channels at a time if it allows. */
void cldf_epilogue_add_residual(cldf_epilogue *epilogue, const cldf_image *residual, int vec);
/* That of the images from `first` on. */
cldf_epilogue cldf_epilogue_from(cldf_epilogue epilogue, int64_t first);
/* Whether more than the bias follows. */
bool cldf_epilogue_is_fused(const cldf_epilogue *epilogue);

/* As CLDF_LAUNCH, for a kernel with EPILOGUE_PARAMS. It adds the epilogue's macros to the spec, and
 * its arguments where CLDF_EPILOGUE_ARGS stands with the output's span. */
#define CLDF_LAUNCH_WITH_EPILOGUE(call, epilogue, spec, name, grid, ...)                           \
    do {                                                                                           \
        const cldf_arg launch_args[] = {__VA_ARGS__};                                              \
        cldf_epilogue_launch(call, epilogue, spec, name, grid, launch_args,                        \
                             CLDF_COUNT(launch_args));                                             \
    } while (0)
#define CLDF_EPILOGUE_ARGS(output) CLDF_SPAN(output), ((cldf_arg){0})
void cldf_epilogue_launch(cldf_call *call, const cldf_epilogue *epilogue, const cldf_spec *spec,
                          const char *name, cldf_grid grid, const cldf_arg *args, size_t arg_count);

#endif

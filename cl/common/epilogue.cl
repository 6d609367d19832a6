/* The end of a forward pass: output = activate(sum + bias + residual), rounded once as it is
 * stored. Partial sums never come here.
 *
 * CALLER_TYPE: that of the residual and the bias. It defaults to DTYPE.
 * OUTPUT_TYPE: it defaults to CALLER_TYPE.  REAL_BIAS: 1 if the bias holds reals instead.
 * RESIDUAL: a CLDF_RESIDUAL_.  ACTIVATION: a CLDF_FORM_. */
#ifndef COMMON_EPILOGUE_CL
#define COMMON_EPILOGUE_CL

#include "common/vector.cl"
#include "prims/params.h"

#ifndef CALLER_TYPE
#define CALLER_TYPE DTYPE
#endif
#ifndef OUTPUT_TYPE
#define OUTPUT_TYPE CALLER_TYPE
#endif
#if REAL_BIAS
#define BIAS_TYPE REAL_TYPE
#else
#define BIAS_TYPE CALLER_TYPE
#endif

typedef struct pieces {
    real slope, low, high;
} pieces;

#define BIAS_PARAMS BUFFER(output), CONST_BUFFER(bias), long bias_stride, int has_bias
#define OPEN_BIAS OPEN(output), OPEN(bias), bias_stride, has_bias
#if RESIDUAL || ACTIVATION
#define EPILOGUE_PARAMS                                                                            \
    BIAS_PARAMS, CONST_BUFFER(residual), cldf_image_strides residual_layout, pieces activation
#define OPEN_EPILOGUE ((epilogue){OPEN_BIAS, OPEN(residual), residual_layout, activation})
#else
#define EPILOGUE_PARAMS BIAS_PARAMS
#define OPEN_EPILOGUE ((epilogue){OPEN_BIAS})
#endif

typedef struct epilogue {
    global char *output;
    global const char *bias;
    index_t bias_stride;
    bool has_bias;
#if RESIDUAL || ACTIVATION
    global const char *residual;
    cldf_image_strides residual_layout; /* Elements. */
    pieces activation;
#endif
} epilogue;

INLINE real load_bias(epilogue e, int channel)
{
    return e.has_bias ? load_real(BIAS_TYPE, e.bias, channel * e.bias_stride) : 0;
}

/* Of one vector of a group of `width` channels. Channels past the group's last repeat it. */
INLINE vec load_biases(epilogue e, int width, int group, int vector)
{
    vec biases;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(biases, i) = load_bias(e, group * width + min(vector * VEC + i, width - 1));
    return biases;
}

#if RESIDUAL
INLINE real load_residual(epilogue e, index_t origin, int channel)
{
    return load_real(CALLER_TYPE, e.residual,
                     origin + channel * (index_t)e.residual_layout.channel);
}

/* As load_biases, at one position: origin is the element of the group's first channel. No load
 * depends on a branch, so that all those of a tile can be in flight at once. */
INLINE vec load_residuals(epilogue e, index_t origin, int width, int vector)
{
    if (RESIDUAL == CLDF_RESIDUAL_VECTORS)
        return load_vec(CALLER_TYPE, e.residual, origin / VEC + min(vector, width / VEC - 1));
    vec residuals;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(residuals, i) = load_residual(e, origin, min(vector * VEC + i, width - 1));
    return residuals;
}
#endif

/* NaN fails every comparison, and so stays. An infinity gives the function's limit. */
INLINE vec activate(epilogue e, vec x)
{
#if ACTIVATION == CLDF_FORM_PIECEWISE
    const vec low = e.activation.low, high = e.activation.high;
    x = x < 0 ? x * e.activation.slope : x;
    x = x < low ? low : x;
    return x > high ? high : x;
#elif ACTIVATION == CLDF_FORM_SILU
    const vec gate = SIGMOID(x);
    return gate == 0 ? gate : x * gate;
#else
    return x;
#endif
}

/* The stores take activated values. */
INLINE void store_output(epilogue e, index_t at, real sum)
{
    store_real(OUTPUT_TYPE, e.output, at, sum);
}

/* Whether this element and the next can be stored at once. */
INLINE bool starts_output_pair(epilogue e, index_t at)
{
    return ((size_t)e.output / BYTES_OF(OUTPUT_TYPE) + at) % 2 == 0;
}

INLINE void store_output_pair(epilogue e, index_t at, float first, float second)
{
    if (OUTPUT_TYPE == F32)
        *VECTORS(global float2, (global float *)e.output + at) = (float2)(first, second);
    else
        *VECTORS(global uint, (global ushort *)e.output + at) =
            pack_pair(OUTPUT_TYPE, first, second);
}

INLINE void store_outputs(epilogue e, index_t vector, vec sums)
{
    store_vec(OUTPUT_TYPE, e.output, vector, sums);
}

#endif

/* The end of a forward pass: the bias, and the store of a finished sum. Partial sums never come
 * here, so whatever is to follow the bias has this one place.
 *
 * BIAS_TYPE, OUTPUT_TYPE: stored types. Both default to DTYPE. */
#ifndef COMMON_EPILOGUE_CL
#define COMMON_EPILOGUE_CL

#include "common/vector.cl"

#ifndef BIAS_TYPE
#define BIAS_TYPE DTYPE
#endif
#ifndef OUTPUT_TYPE
#define OUTPUT_TYPE DTYPE
#endif

#define EPILOGUE_PARAMS BUFFER(output), CONST_BUFFER(bias), long bias_stride, int has_bias
#define OPEN_EPILOGUE ((epilogue){OPEN(output), OPEN(bias), bias_stride, has_bias})

typedef struct epilogue {
    global char *output;
    global const char *bias;
    index_t bias_stride;
    bool has_bias;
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

/* `sum` includes its bias. */
INLINE void store_output(epilogue e, index_t at, real sum)
{
    store_real(OUTPUT_TYPE, e.output, at, sum);
}

/* Whether a 16-bit output has this element and the next in one word. */
INLINE bool starts_output_pair(epilogue e, index_t at)
{
    return (size_t)((global ushort *)e.output + at) % sizeof(uint) == 0;
}

INLINE void store_output_pair(epilogue e, index_t at, float first, float second)
{
    *VECTORS(global uint, (global ushort *)e.output + at) = pack_pair(OUTPUT_TYPE, first, second);
}

INLINE void store_outputs(epilogue e, index_t vector, vec sums)
{
    store_vec(OUTPUT_TYPE, e.output, vector, sums);
}

#endif

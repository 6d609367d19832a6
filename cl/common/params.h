/* What a struct needs in order to be passed from the host to a kernel by value. This file and
 * every other params.h compile on both sides, so they keep to fixed-size scalars, with 64-bit
 * fields first and no implicit padding. */
#ifndef CLDF_CL_COMMON_PARAMS_H
#define CLDF_CL_COMMON_PARAMS_H

#ifdef __OPENCL_C_VERSION__
/* Macros, since some drivers' headers have these names already. */
#define int32_t int
#define uint32_t uint
#define int64_t long
#else
#include <stdint.h>
#endif

/* Division by multiplication, for dividends in 0 .. 2^31 - 1. */
typedef struct cldf_divisor {
    int32_t value;
    uint32_t multiplier, shift;
} cldf_divisor;

#ifndef __OPENCL_C_VERSION__
/* value is below 2^31. Anything below 1 counts as 1. */
static inline cldf_divisor cldf_divisor_of(int64_t value)
{
    const uint64_t by = value < 1 ? 1 : (uint64_t)value;
    uint32_t shift = 0;
    while ((UINT64_C(1) << shift) < by)
        shift++;
    const uint64_t multiplier = (((UINT64_C(1) << shift) - by) << 32U) / by + 1;
    return (cldf_divisor){(int32_t)by, (uint32_t)multiplier, shift};
}
#endif

#endif

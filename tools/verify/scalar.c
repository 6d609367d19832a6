#include "verify/scalar.h"

#include "base/dtype.h"
#include "cldeform.h"

#include <math.h>
#include <string.h>

typedef union element_bits {
    uint16_t u16;
    uint64_t u64;
    float f32;
    double f64;
} element_bits;

/* A 16-bit float is a sign, 15 - fraction_bits of exponent, and the fraction. */
enum { SIGN_BIT = 0x8000, F16_FRACTION_BITS = 10, BF16_FRACTION_BITS = 7 };

static int exponent_bias(int fraction_bits)
{
    return (1 << (14 - fraction_bits)) - 1;
}

static double decode_16(uint16_t bits, int fraction_bits)
{
    const int bias = exponent_bias(fraction_bits), unit = 1 << fraction_bits;
    const int exponent = (bits & ~SIGN_BIT) >> fraction_bits, fraction = bits & (unit - 1);
    double magnitude;
    if (exponent == 2 * bias + 1)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - bias - fraction_bits);
    else
        magnitude = ldexp(unit + fraction, exponent - bias - fraction_bits);
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t encode_16(double value, int fraction_bits)
{
    const int bias = exponent_bias(fraction_bits), sign = signbit(value) ? SIGN_BIT : 0;
    const int infinity = (2 * bias + 1) << fraction_bits;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1));
    int exponent = value == 0 ? 1 - bias : ilogb(value);
    if (exponent > bias)
        return (uint16_t)(sign | infinity);
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    /* The leading 1 of a normal number, and a carry from rounding, add to the exponent field. */
    const int significand = (int)rint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}

static element_bits read_bits(uint32_t dtype, const void *element)
{
    element_bits bits = {.u64 = 0};
    memcpy(&bits, element, (size_t)cldf_dtype_size(dtype));
    return bits;
}

double scalar_load(uint32_t dtype, const void *element)
{
    const element_bits bits = read_bits(dtype, element);
    if (dtype == CLDF_F32 || dtype == CLDF_F64)
        return dtype == CLDF_F32 ? bits.f32 : bits.f64;
    if (cldf_dtype_is_float(dtype))
        return decode_16(bits.u16, dtype == CLDF_F16 ? F16_FRACTION_BITS : BF16_FRACTION_BITS);
    return dtype == CLDF_U64 ? (double)bits.u64 : (double)scalar_load_integer(dtype, element);
}

void scalar_store(uint32_t dtype, void *element, double value)
{
    element_bits bits = {.f64 = value};
    if (dtype == CLDF_F32)
        bits.f32 = (float)value;
    else if (dtype != CLDF_F64)
        bits.u16 = encode_16(value, dtype == CLDF_F16 ? F16_FRACTION_BITS : BF16_FRACTION_BITS);
    memcpy(element, &bits, (size_t)cldf_dtype_size(dtype));
}

/* An integer's bytes are the low ones of an int64_t, at this offset. */
static size_t low_bytes(size_t size)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - size : 0;
}

int64_t scalar_load_integer(uint32_t dtype, const void *element)
{
    const size_t size = (size_t)cldf_dtype_size(dtype);
    const uint64_t sign = -(uint64_t)scalar_lowest_integer(dtype);
    uint64_t bits = 0;
    memcpy((char *)&bits + low_bytes(size), element, size);
    return (int64_t)((bits ^ sign) - sign);
}

void scalar_store_integer(uint32_t dtype, void *element, int64_t value)
{
    const size_t size = (size_t)cldf_dtype_size(dtype);
    memcpy(element, (char *)&value + low_bytes(size), size);
}

bool scalar_is_unsigned(uint32_t dtype)
{
    return dtype >= CLDF_U8 && dtype <= CLDF_U64;
}

int64_t scalar_lowest_integer(uint32_t dtype)
{
    return scalar_is_unsigned(dtype) ? 0
                                     : (int64_t)(UINT64_MAX << (8 * cldf_dtype_size(dtype) - 1));
}

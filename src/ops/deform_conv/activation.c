#include "ops/deform_conv/activation.h"

#include "base/dtype.h"

#include <math.h>

static cldf_status check_parameter(const char *name, double value, bool is_used, const char *user)
{
    if (!is_used && value != 0)
        return cldf_invalid("op.%s is %g, but only %s uses it; it must be 0", name, value, user);
    return isnan(value) ? cldf_invalid("op.%s is NaN", name) : CLDF_OK;
}

static cldf_status check(const cldf_deform_conv *op)
{
    if (op->activation > CLDF_ACTIVATION_SILU)
        return cldf_invalid("op.activation is %u, which is no known activation", op->activation);
    const bool clamps = op->activation == CLDF_ACTIVATION_CLAMP;
    const bool leaks = op->activation == CLDF_ACTIVATION_LEAKY_RELU;
    CLDF_TRY(check_parameter("clamp_low", op->clamp_low, clamps, "CLDF_ACTIVATION_CLAMP"));
    CLDF_TRY(check_parameter("clamp_high", op->clamp_high, clamps, "CLDF_ACTIVATION_CLAMP"));
    CLDF_TRY(
        check_parameter("negative_slope", op->negative_slope, leaks, "CLDF_ACTIVATION_LEAKY_RELU"));
    if (op->clamp_low > op->clamp_high)
        return cldf_invalid("op.clamp_low is %g, above op.clamp_high, which is %g", op->clamp_low,
                            op->clamp_high);
    return CLDF_OK;
}

cldf_status cldf_activation_parse(const cldf_deform_conv *op, uint32_t dtype,
                                  cldf_activation *activation)
{
    CLDF_TRY(check(op));
    const double slope = dtype == CLDF_F64 ? op->negative_slope : (float)op->negative_slope;
    if (isinf(slope))
        return cldf_invalid("op.negative_slope is %g, which is not finite in %s",
                            op->negative_slope, cldf_dtype_name(cldf_dtype_real(dtype)));
    if (op->activation == CLDF_ACTIVATION_SILU) {
        activation->form = CLDF_FORM_SILU;
    } else if (op->activation != CLDF_ACTIVATION_NONE) {
        /* A slope of 0 becomes a bound, since its product with -infinity would be NaN. */
        const bool clamps = op->activation == CLDF_ACTIVATION_CLAMP, leaks = slope != 0;
        activation->form = CLDF_FORM_PIECEWISE;
        activation->slope = leaks ? slope : 1;
        activation->low = leaks ? -INFINITY : op->clamp_low;
        activation->high = clamps ? op->clamp_high : INFINITY;
    }
    return CLDF_OK;
}

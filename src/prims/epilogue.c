#include "prims/epilogue.h"

#include <string.h>

void cldf_epilogue_add_residual(cldf_epilogue *epilogue, const cldf_image *residual, int vec)
{
    const cldf_staging as_it_is = cldf_staging_unpadded(residual);
    const bool whole_vectors = vec > 1 && residual->width % vec == 0 &&
                               cldf_image_fits(residual, 1, &as_it_is, vec, false);
    epilogue->residual = *residual;
    epilogue->residual_form = whole_vectors ? CLDF_RESIDUAL_VECTORS : CLDF_RESIDUAL_ELEMENTS;
}

cldf_epilogue cldf_epilogue_from(cldf_epilogue epilogue, int64_t first)
{
    epilogue.residual = cldf_image_from(&epilogue.residual, first);
    return epilogue;
}

bool cldf_epilogue_is_fused(const cldf_epilogue *epilogue)
{
    return epilogue->residual_form != CLDF_RESIDUAL_NONE ||
           epilogue->activation.form != CLDF_FORM_NONE;
}

static cldf_spec with_macros(const cldf_epilogue *e, cldf_spec spec)
{
    if (e->real_bias)
        cldf_define(&spec, "REAL_BIAS", 1);
    if (e->residual_form != CLDF_RESIDUAL_NONE)
        cldf_define(&spec, "RESIDUAL", e->residual_form);
    if (e->activation.form != CLDF_FORM_NONE)
        cldf_define(&spec, "ACTIVATION", e->activation.form);
    return spec;
}

void cldf_epilogue_launch(cldf_call *call, const cldf_epilogue *epilogue, const cldf_spec *spec,
                          const char *name, cldf_grid grid, const cldf_arg *args, size_t arg_count)
{
    enum { UNFUSED_ARGS = 3 };
    const cldf_epilogue *e = epilogue;
    const cldf_activation *a = &e->activation;
    const double doubles[] = {a->slope, a->low, a->high};
    const float floats[] = {(float)a->slope, (float)a->low, (float)a->high};
    const cldf_arg own[] = {CLDF_SPAN(e->bias.span),
                            CLDF_LONG(e->bias.stride[0]),
                            CLDF_INT(e->bias.present),
                            CLDF_SPAN(e->residual.span),
                            CLDF_VALUE(e->residual.stride),
                            e->real == CLDF_F64 ? CLDF_VALUE(doubles) : CLDF_VALUE(floats)};
    const size_t own_count = cldf_epilogue_is_fused(e) ? CLDF_COUNT(own) : UNFUSED_ARGS;

    cldf_arg all[CLDF_MAX_ARGS + CLDF_COUNT(own)];
    size_t count = 0;
    for (const cldf_arg *arg = args; arg < args + arg_count; arg++) {
        const bool is_given = arg->value || arg->span;
        const size_t added = is_given ? 1 : own_count;
        memcpy(all + count, is_given ? arg : own, added * sizeof *all);
        count += added;
    }
    const cldf_spec whole = with_macros(e, *spec);
    cldf_call_kernel(call, &whole, name, grid, all, count);
}

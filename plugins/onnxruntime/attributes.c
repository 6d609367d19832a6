/* Reads a node's integer attributes. The runtime checks no attribute of a custom operator. */
#include "node.h"

#include <inttypes.h>

/* The runtime fails alike on an absent attribute and on one of another type. */
static bool has_other_type(const OrtKernelInfo *info, const char *name)
{
    float number = 0;
    size_t count = 0, length = 0;
    return succeeded(ort->KernelInfoGetAttribute_float(info, name, &number)) ||
           (succeeded(ort->KernelInfoGetAttributeArray_float(info, name, NULL, &count)) && count) ||
           succeeded(ort->KernelInfoGetAttribute_string(info, name, NULL, &length));
}

OrtStatus *read_integers(const OrtKernelInfo *info, const char *name, int32_t lowest, integers *out)
{
    int64_t values[MAX_INTEGERS];
    size_t count = 0;
    if (succeeded(ort->KernelInfoGetAttribute_int64(info, name, values))) {
        count = 1;
    } else if (succeeded(ort->KernelInfoGetAttributeArray_int64(info, name, NULL, &count)) &&
               count) {
        if (count > MAX_INTEGERS)
            return fail(ORT_INVALID_ARGUMENT, "attribute %s has %zu values, which is too many",
                        name, count);
        TRY(ort->KernelInfoGetAttributeArray_int64(info, name, values, &count));
    } else if (has_other_type(info, name)) {
        return fail(ORT_INVALID_ARGUMENT, "attribute %s must hold integers", name);
    }
    *out = (integers){.name = name, .count = count};
    for (size_t i = 0; i < count; i++) {
        if (values[i] < lowest || values[i] > INT32_MAX)
            return fail(ORT_INVALID_ARGUMENT,
                        "attribute %s has the value %" PRId64 ", but must be from %d to %d", name,
                        values[i], lowest, INT32_MAX);
        out->values[i] = (int32_t)values[i];
    }
    return NULL;
}

OrtStatus *read_integer(const OrtKernelInfo *info, const char *name, int32_t lowest, int32_t *value)
{
    integers list = {0};
    TRY(read_integers(info, name, lowest, &list));
    if (list.count > 1)
        return fail(ORT_INVALID_ARGUMENT, "attribute %s has %zu values, but must have 1", name,
                    list.count);
    if (list.count)
        *value = list.values[0];
    return NULL;
}

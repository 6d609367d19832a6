#include "npy.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "base/error.h"
#include "verify/allocate.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define BLANKS " \t\r\n"
#define HOST_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum { MAGIC_SIZE = 6, MAX_HEADER_SIZE = 1 << 14, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[CLDF_DTYPE_COUNT] = {
    [CLDF_F32] = "f4", [CLDF_F16] = "f2", [CLDF_BF16] = "f4", [CLDF_F64] = "f8",
    [CLDF_I8] = "i1",  [CLDF_I16] = "i2", [CLDF_I32] = "i4",  [CLDF_I64] = "i8",
    [CLDF_U8] = "u1",  [CLDF_U16] = "u2", [CLDF_U32] = "u4",  [CLDF_U64] = "u8",
};

typedef struct stored_array {
    cldf_tensor view; /* Type, shape and strides. */
    bool swapped;
    size_t data_offset;
} stored_array;

static cldf_status refuse_header(const char *key)
{
    return cldf_invalid("the header has no valid '%s'; the file is damaged, so save it again", key);
}

/* The text after `'key':` in the header's dictionary, or "". */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (at == NULL)
        return "";
    at += strlen(key);
    at += strspn(at, "'\"" BLANKS);
    return *at == ':' ? at + 1 + strspn(at + 1, BLANKS) : "";
}

static cldf_status parse_type(const char *text, stored_array *stored)
{
    if (*text == '[')
        return cldf_invalid("this is a structured array; save one field, as in array['name']");
    if (*text != '\'' && *text != '"')
        return refuse_header("descr");
    const char *code = text + 1;
    stored->swapped = (*code == '<' || *code == '>') && *code != HOST_ORDER;
    code += strspn(code, "<>|=") > 0;
    const int length = (int)strcspn(code, "'\"");
    if (*code == 'O')
        return cldf_invalid("this is an object array, which holds a pickle; save plain numbers, "
                            "as in numpy.array(values, dtype=numpy.float32)");
    if (strncmp(code, "b1", 2) == 0)
        code = type_codes[CLDF_U8];
    for (uint32_t dtype = 0; length == 2 && dtype < CLDF_DTYPE_COUNT; dtype++) {
        stored->view.dtype = dtype;
        if (strncmp(code, type_codes[dtype], 2) == 0)
            return CLDF_OK;
    }
    return cldf_invalid("the type '%.*s' is neither an integer nor float16, float32 or float64; "
                        "convert it with array.astype(numpy.float32)",
                        (int)cldf_min(length, 20), code);
}

static cldf_status parse_shape(const char *text, cldf_tensor *view)
{
    if (*text++ != '(')
        return refuse_header("shape");
    for (text += strspn(text, BLANKS); *text != ')'; text += strspn(text, BLANKS)) {
        char *end = NULL;
        const long long extent = strtoll(text, &end, 10);
        if (end == text || extent < 0)
            return refuse_header("shape");
        if (view->rank == CLDF_MAX_RANK)
            return cldf_invalid("the array has more than %d axes", CLDF_MAX_RANK);
        view->shape[view->rank++] = extent;
        text = end + strspn(end, "L" BLANKS); /* Python 2 wrote 3L. */
        text += *text == ',';
    }
    return CLDF_OK;
}

static cldf_status parse_dictionary(const char *header, stored_array *stored)
{
    cldf_tensor *view = &stored->view;
    CLDF_TRY(parse_type(find_value(header, "descr"), stored));
    CLDF_TRY(parse_shape(find_value(header, "shape"), view));
    if (view->rank == 0)
        return cldf_invalid("this is a single number with no axes; save an array");
    const char *order = find_value(header, "fortran_order");
    const bool fortran = strncmp(order, "True", 4) == 0;
    if (!fortran && strncmp(order, "False", 5) != 0)
        return refuse_header("fortran_order");
    int64_t stride = 1;
    for (uint32_t step = 0; step < view->rank; step++) {
        const uint32_t axis = fortran ? step : view->rank - 1 - step;
        view->strides[axis] = stride;
        stride = cldf_mul_sat(stride, view->shape[axis]);
    }
    view->flags = CLDF_TENSOR_STRIDED;
    return CLDF_OK;
}

static cldf_status parse_header(const unsigned char *bytes, size_t size, stored_array *stored)
{
    if (size == 0 || memcmp(bytes, MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return cldf_invalid("this is not an .npy file, but empty or of another kind, such as an "
                            ".npz or a pickle; write each array with numpy.save(file, array)");
    static const char truncated[] =
        "the file is truncated inside its header; save or copy it again";
    if (size < MAGIC_SIZE + 6)
        return cldf_invalid("%s", truncated);
    const int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return cldf_invalid("the format version is %d, and only 1 to 3 are known", version);

    const size_t start = MAGIC_SIZE + 2 + (version == 1 ? 2 : 4);
    size_t length = 0;
    for (size_t at = start - 1; at >= MAGIC_SIZE + 2; at--)
        length = length << 8 | bytes[at];
    if (length > size - start)
        return cldf_invalid("%s", truncated);
    stored->data_offset = start + length;
    char header[MAX_HEADER_SIZE] = {0};
    memcpy(header, bytes + start, length < sizeof header ? length : sizeof header - 1);
    return parse_dictionary(header, stored);
}

static void copy_row_major(const stored_array *stored, const char *data, npy_array *array)
{
    const int size = cldf_dtype_size(array->view.dtype);
    char *out = array->data;
    layout_cursor cursor = {0};
    for (int64_t i = layout_count(&array->view); i > 0; i--) {
        const char *element = data + cursor.offset * size;
        for (int byte = 0; byte < size; byte++)
            *out++ = element[stored->swapped ? size - 1 - byte : byte];
        layout_advance(&stored->view, &cursor);
    }
}

cldf_status npy_parse(const void *bytes, size_t size, npy_array *array)
{
    stored_array stored = {0};
    CLDF_TRY(parse_header(bytes, size, &stored));
    const cldf_tensor *view = &stored.view;
    *array = (npy_array){.view = *view};
    const int64_t needed = cldf_mul_sat(layout_count(view), cldf_dtype_size(array->view.dtype));
    const int64_t found = (int64_t)(size - stored.data_offset);
    if (found < needed)
        return cldf_invalid("the file is truncated: its shape needs %" PRId64 " bytes of data, and "
                            "it has %" PRId64 "; save or copy it again",
                            needed, found);
    if (found > needed)
        return cldf_invalid("%" PRId64 " bytes follow the array; save one array per file",
                            found - needed);
    array->data = verify_allocate(needed, 1);
    copy_row_major(&stored, (const char *)bytes + stored.data_offset, array);
    return CLDF_OK;
}

/* Returns whether the value survives, rounding aside. */
static bool store_checked(uint32_t dtype, void *element, double value)
{
    if (cldf_dtype_is_float(dtype)) {
        scalar_store(dtype, element, value);
        return !isfinite(value) || isfinite(scalar_load(dtype, element));
    }
    if (!(fabs(value) < 0x1p53))
        return false;
    scalar_store_integer(dtype, element, (int64_t)value);
    return scalar_load(dtype, element) == value;
}

cldf_status npy_convert(npy_array *array, uint32_t dtype)
{
    if (array->view.dtype == dtype)
        return CLDF_OK;
    const int from_size = cldf_dtype_size(array->view.dtype), to_size = cldf_dtype_size(dtype);
    const int64_t count = layout_count(&array->view);
    char *converted = verify_allocate(count, (size_t)to_size);
    for (int64_t i = 0; i < count; i++) {
        const double value = scalar_load(array->view.dtype, (char *)array->data + i * from_size);
        if (!store_checked(dtype, converted + i * to_size, value)) {
            free(converted);
            return cldf_invalid("element %" PRId64 " is %g, which %s cannot hold", i, value,
                                cldf_dtype_name(dtype));
        }
    }
    free(array->data);
    array->data = converted;
    array->view.dtype = dtype;
    return CLDF_OK;
}

static void write_header(FILE *stream, const npy_array *array)
{
    char text[96 + 22 * CLDF_MAX_RANK];
    int length = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                          HOST_ORDER, type_codes[array->view.dtype]);
    for (uint32_t axis = 0; axis < array->view.rank; axis++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%" PRId64 ", ",
                           array->view.shape[axis]);
    length += snprintf(text + length, sizeof text - (size_t)length, ")}");
    const int prefix = MAGIC_SIZE + 4;
    const int padded = (int)cldf_round_up(prefix + length + 1, HEADER_ALIGNMENT) - prefix;
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xFF, padded >> 8, padded - 1, text);
}

void npy_write(FILE *stream, const npy_array *array)
{
    write_header(stream, array);
    const size_t count = (size_t)layout_count(&array->view);
    if (array->view.dtype != CLDF_BF16)
        fwrite(array->data, (size_t)cldf_dtype_size(array->view.dtype), count, stream);
    for (size_t i = 0; array->view.dtype == CLDF_BF16 && i < count; i++)
        fwrite(&(uint32_t){(uint32_t)((const uint16_t *)array->data)[i] << 16}, 4, 1, stream);
}

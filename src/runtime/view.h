/* A caller's tensor after validation. */
#ifndef CLDF_RUNTIME_VIEW_H
#define CLDF_RUNTIME_VIEW_H

#include "cldeform.h"

#include <stdbool.h>

/* A place in a call's memory. Kernels receive it through BUFFER() of cl/common/base.cl. */
typedef struct cldf_span {
    const char *owner; /* The name of a view, or of the scratch, by its address. NULL: nowhere. */
    int64_t offset;    /* Bytes from the element whose indices are all 0. */
} cldf_span;

static inline cldf_span cldf_span_at(cldf_span span, int64_t bytes)
{
    span.offset += bytes;
    return span;
}

typedef struct cldf_view {
    const char *name; /* The argument's: a static string that no other view of the call has. */
    bool present;
    bool is_result;
    uint32_t dtype;
    int rank;
    /* A power of two, up to 128, that divides the address of span. Binding may lower it. */
    int alignment;
    int64_t shape[CLDF_MAX_RANK];
    int64_t stride[CLDF_MAX_RANK]; /* Elements; 0 on axes of size 1. */
    int64_t count;                 /* Elements. */
    int64_t lowest, highest;       /* The range of element offsets from span. */
    cldf_span span;
    cldf_memory memory; /* Until binding takes it, so that equal calls have equal views. */
} cldf_view;

typedef enum cldf_role { CLDF_OPERAND, CLDF_RESULT } cldf_role;

/* Checks all that needs no driver. A NULL tensor gives a view that is not present. */
cldf_status cldf_view_parse(const cldf_tensor *tensor, const char *name, cldf_role role,
                            cldf_view *view);
/* As cldf_view_parse, but NULL is an error. */
cldf_status cldf_view_require(const cldf_tensor *tensor, const char *name, cldf_role role,
                              cldf_view *view);
/* An operator's output, or in the backward pass its gradient. */
cldf_status cldf_view_require_output(const cldf_tensor *tensor, bool backward, cldf_view *view);
/* An optional result with the shape and type of `operand`. */
cldf_status cldf_view_parse_gradient(const cldf_tensor *tensor, const char *name,
                                     const cldf_view *operand, cldf_view *view);
/* What the public shape functions do to their result. */
cldf_status cldf_tensor_set_shape(cldf_tensor *output, int rank, const int64_t *shape);

/* Both are for a view that is not yet bound. An empty one needs no memory. */
bool cldf_view_has_memory(const cldf_view *view);
cldf_status cldf_view_expect_memory(const cldf_view *view);

cldf_status cldf_view_expect_float(const cldf_view *view);
/* These accept a view that is not present. */
cldf_status cldf_view_expect_shape(const cldf_view *view, int rank, const int64_t *shape);
cldf_status cldf_view_expect_dtype(const cldf_view *view, const cldf_view *like);
/* The data's type, or F32 beside 16-bit data. */
cldf_status cldf_view_expect_coordinate_dtype(const cldf_view *view, const cldf_view *data);

/* Makes the alignment divide this address or offset too. */
void cldf_view_lower_alignment(cldf_view *view, uint64_t address);
/* Whether an offset from span can exceed 32 bits. */
bool cldf_view_is_wide(const cldf_view *view);
/* Whether it is row-major, with no gaps. */
bool cldf_view_is_dense(const cldf_view *view);
/* The span of the element at this offset. */
cldf_span cldf_view_at(const cldf_view *view, int64_t elements);

typedef struct cldf_shape_text {
    char text[CLDF_MAX_RANK * 22 + 3];
} cldf_shape_text;
/* "(2, 3, 4)" */
cldf_shape_text cldf_shape_format(int rank, const int64_t *shape);

#endif

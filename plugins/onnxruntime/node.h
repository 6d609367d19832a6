/* A node of an ONNX graph that cldeform runs, and the helpers that the kinds of node share.
 *
 * A function that returns an OrtStatus returns NULL on success. The caller owns any other. */
#ifndef CLDF_ONNXRUNTIME_NODE_H
#define CLDF_ONNXRUNTIME_NODE_H

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE __attribute__((format(gnu_printf, 2, 3)))
#else
#define PRINTF_LIKE __attribute__((format(printf, 2, 3)))
#endif

#include <cldeform.h>
#include <onnxruntime_c_api.h>
#include <stdbool.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *const failure_ = (call);                                                        \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

/* The runtime's functions. Set by the first registration, before any other code here runs. */
extern const OrtApi *ort;

enum { MAX_INPUTS = 5 };

typedef struct ort_device ort_device;

/* One run of a node. */
typedef struct node_run {
    OrtKernelContext *context;
    ort_device *device;
    const cldf_tensor *inputs[MAX_INPUTS]; /* In the node's order. NULL if absent. */
} node_run;

typedef struct node_kind {
    const char *domain, *name;
    size_t input_count, required_inputs;
    size_t state_size;                                            /* The state starts as zeros. */
    OrtStatus *(*create)(void *state, const OrtKernelInfo *info); /* Optional. */
    OrtStatus *(*compute)(void *state, const node_run *run);      /* On several threads at once. */
    void (*destroy)(void *state); /* Optional. Also follows a create that failed. */
} node_kind;

extern const node_kind deform_conv_node, mmcv_deform_conv_node, mmcv_modulated_deform_conv_node,
    mmcv_attention_node, dcnv3_node;

/* ---- status.c ---- */

OrtStatus *fail(OrtErrorCode code, const char *format, ...) PRINTF_LIKE;
/* With the message of cldeform's latest failure on this thread. */
OrtStatus *from_cldeform(cldf_status status);
/* Releases the status. */
bool succeeded(OrtStatus *status);
/* Until the next such call, this thread's lines go to the log of that run. NULL drops them. */
void log_to(const OrtKernelContext *context);
void log_line(OrtLoggingLevel level, const char *format, ...) PRINTF_LIKE;

/* ---- attributes.c ---- */

enum { MAX_INTEGERS = 6 };
typedef struct integers {
    const char *name;
    size_t count; /* 0 if the node lacks the attribute. */
    int32_t values[MAX_INTEGERS];
} integers;

/* Reads a list, or one integer as a list of one. No value may be below `lowest`. */
OrtStatus *read_integers(const OrtKernelInfo *info, const char *name, int32_t lowest,
                         integers *out);
/* Leaves *value as it is if the node lacks the attribute. */
OrtStatus *read_integer(const OrtKernelInfo *info, const char *name, int32_t lowest,
                        int32_t *value);

/* ---- tensors.c ---- */

enum { FLOAT_TYPE_COUNT = 4 };
/* Indexed by cldeform's type. */
extern const ONNXTensorElementDataType float_types[FLOAT_TYPE_COUNT];

/* Sets *input to `view`, or to NULL if the node lacks that input. */
OrtStatus *view_input(const OrtKernelContext *context, size_t index, cldf_tensor *view,
                      const cldf_tensor **input);
/* Gives memory, and the type of the first input, to a tensor that has a rank and a shape. */
OrtStatus *allocate_output(const node_run *run, cldf_tensor *output);

#endif

/* cldeform: deformable convolution, its relatives and max pooling on OpenCL and CUDA.
 *
 * Structs: zero is every field's default, except struct_size, which is sizeof the struct. They
 *   are read during the call only. Unknown non-zero content is refused.
 * Threads: calls may overlap freely, except the one that destroys a context or plan with its users.
 * Queues: operators enqueue and return. They wait for your queue only on host memory.
 * Errors: arguments are checked, our kernels built and scratch reserved before anything is
 *   enqueued, so these failures leave the results untouched. */
#ifndef CLDEFORM_H
#define CLDEFORM_H

#include <stddef.h>
#include <stdint.h>

/* We need OpenCL 1.2. Define CL_TARGET_OPENCL_VERSION first to have another version declared. */
#ifndef CL_TARGET_OPENCL_VERSION
#if defined(CL_HPP_TARGET_OPENCL_VERSION)
#define CL_TARGET_OPENCL_VERSION CL_HPP_TARGET_OPENCL_VERSION
#elif defined(__cplusplus)
#define CL_TARGET_OPENCL_VERSION 300 /* CL/opencl.hpp may follow, and this is its default. */
#else
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif
#endif

#ifndef __APPLE__
#include <CL/cl.h>
#elif __has_include(<CL/cl.h>)
#include <CL/cl.h>
#else
#include <OpenCL/cl.h>
#endif

/* On Windows, define CLDF_STATIC to link the static library. */
#if defined(_WIN32) && defined(CLDF_BUILDING_SHARED)
#define CLDF_API __declspec(dllexport)
#elif defined(_WIN32) && !defined(CLDF_STATIC)
#define CLDF_API __declspec(dllimport)
#elif defined(CLDF_BUILDING_SHARED) && defined(__GNUC__)
#define CLDF_API __attribute__((visibility("default")))
#else
#define CLDF_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define CLDF_VERSION 0x010100 /* 0xMMmmpp of this header; cldf_version() is the library's. */

/* A struct with struct_size set and the other fields named: CLDF_INIT(cldf_launch, .queue = q).
 * C only. */
#define CLDF_INIT(type, ...) ((type){.struct_size = sizeof(type), __VA_ARGS__})

/* ---- Errors ---- */

typedef int32_t cldf_status; /* Any non-zero value, listed here or not, is a failure. */
enum {
    CLDF_OK = 0,
    CLDF_ERROR_INVALID = 1,     /* An argument is wrong. */
    CLDF_ERROR_UNSUPPORTED = 2, /* The request is sound, but this device or path cannot run it. */
    CLDF_ERROR_MEMORY = 3,      /* A host or device allocation failed. */
    CLDF_ERROR_SCRATCH = 4,     /* The smallest piece of the work exceeds the scratch limit. */
    CLDF_ERROR_BUILD = 5,       /* The driver could not compile a kernel. */
    CLDF_ERROR_OPENCL = 6,      /* Another OpenCL or CLBlast call failed. */
    CLDF_ERROR_NO_DEVICE = 7,   /* No driver is installed, or no device matches. */
    CLDF_ERROR_CUDA = 8         /* Another call of the CUDA driver failed. */
};

CLDF_API uint32_t cldf_version(void);
CLDF_API const char *cldf_status_name(cldf_status status);
/* The message of this thread's latest failure. Never NULL; valid until the thread's next call. */
CLDF_API const char *cldf_last_error(void);

/* ---- Context: compiled kernels and scratch memory for one device ---- */

typedef struct cldf_context cldf_context;

enum {
    CLDF_LOG_WARNING = 0, /* Something failed and the library worked around it. */
    CLDF_LOG_INFO = 1,    /* Slow one-off work, such as a kernel build. */
    CLDF_LOG_TRACE = 2    /* Each path that is skipped or chosen. */
};

typedef struct cldf_context_params {
    uint32_t struct_size;
    int32_t log_level; /* The most talkative level that reaches log. */
    /* NULL: silent. Runs on the calling thread, and must not call into this context. */
    void (*log)(void *user, int32_t level, const char *line);
    void *log_user;
    const char *cache_dir;   /* A folder for compiled programs. NULL: no file is written. */
    size_t scratch_limit;    /* Bytes of scratch per call. 0: chosen per device. */
    const char *tuning_file; /* From `cldeform tune`. NULL: $CLDEFORM_TUNING, or the defaults. */
    size_t cache_limit;      /* Bytes of entries in cache_dir; those unused longest go. 0: 1 GiB. */
} cldf_context_params;

/* Retains context. params may be NULL. */
CLDF_API cldf_status cldf_context_create(cl_context context, cl_device_id device,
                                         const cldf_context_params *params, cldf_context **out);
/* A context for CUDA streams and device pointers, in the primary context of the device with this
 * ordinal, which is the one that the CUDA runtime uses. It loads NVIDIA's driver, and fails with
 * CLDF_ERROR_NO_DEVICE if that or its OpenCL compiler is missing. */
CLDF_API cldf_status cldf_context_create_cuda(int32_t device, const cldf_context_params *params,
                                              cldf_context **out);
/* Safe with work in flight, and with NULL. */
CLDF_API void cldf_context_destroy(cldf_context *ctx);
/* Gives back the scratch memory and the recorded commands that are kept between calls. */
CLDF_API void cldf_context_trim(cldf_context *ctx);

/* For programs with no OpenCL set-up of their own. selector is "gpu", "cpu", a device number as
 * `cldeform info` lists them, or part of a device's or platform's name. NULL or "" reads
 * $CLDEFORM_DEVICE, and without that picks a GPU if there is one. You release the context and the
 * in-order queue. */
CLDF_API cldf_status cldf_open_device(const char *selector, cl_context *context,
                                      cl_device_id *device, cl_command_queue *queue);

/* ---- Tensors: views that own nothing. These two structs never change size. ---- */

enum {
    CLDF_MEMORY_BUFFER = 0, /* An OpenCL buffer. */
    /* Ordinary memory, on any context. A call with such a tensor waits for its queue, and returns
     * when its results are in place. */
    CLDF_MEMORY_HOST = 1,
    CLDF_MEMORY_CUDA = 2, /* A device pointer, on a CUDA context. */
    /* Pointers of the OpenCL context, on devices that have them. Keep them allocated until the
     * call's commands have run. */
    CLDF_MEMORY_SVM = 3, /* Into memory from clSVMAlloc. */
    CLDF_MEMORY_USM = 4  /* Into Intel's unified shared memory: device, shared or host. */
};
typedef struct cldf_memory {
    cl_mem buffer; /* NULL for the kinds that are addresses. An empty view needs none. */
    /* The element whose indices are all 0, as bytes into buffer or as its address. A multiple of
     * the element's size. */
    size_t offset;
    size_t size; /* Bytes from offset that the view may reach. 0: to the end of the buffer. */
    uint32_t kind, reserved;
} cldf_memory;

enum {
    CLDF_F32 = 0,
    CLDF_F16 = 1,
    CLDF_BF16 = 2,
    CLDF_F64 = 3,
    CLDF_I8 = 4,
    CLDF_I16 = 5,
    CLDF_I32 = 6,
    CLDF_I64 = 7,
    CLDF_U8 = 8,
    CLDF_U16 = 9,
    CLDF_U32 = 10,
    CLDF_U64 = 11
};
enum { CLDF_MAX_RANK = 8 };
enum { CLDF_TENSOR_STRIDED = 1 << 0 }; /* Use strides; otherwise dense, last axis fastest. */

/* A result overlaps neither itself nor any other tensor of its call, and is overwritten. */
typedef struct cldf_tensor {
    cldf_memory memory;
    const void *extension; /* NULL. */
    uint32_t dtype, rank, flags, reserved;
    int64_t shape[CLDF_MAX_RANK];   /* In the operator's logical order, whatever the storage. */
    int64_t strides[CLDF_MAX_RANK]; /* Elements. May be negative; 0 broadcasts an operand. */
} cldf_tensor;

/* ---- Launch: where and how a call runs. The same for every operator. ---- */

enum {
    CLDF_DETERMINISTIC = 1 << 0, /* The same bits on every run, for one device and one set-up. */
    CLDF_ALLOW_TF32 = 1 << 1,    /* Products may round F32 factors to 10 fraction bits. */
    CLDF_PREPARE_ONLY = 1 << 2,  /* Check, compile and report. Needs no queue and no buffers. */
    /* While making a plan of a convolution's forward: copy the weight into the plan, as its kernels
     * read it. This needs the queue and the weight's memory, and waits until it is done. */
    CLDF_PACK_WEIGHTS = 1 << 3
};

typedef struct cldf_plan cldf_plan;

typedef struct cldf_report {
    uint32_t struct_size, reserved;
    const char *path;     /* The path that was chosen. A static string. */
    size_t scratch_bytes; /* The temporary device memory that the call needs. */
    const char *engine;   /* The matrix engine that the path uses, or NULL. A static string. */
} cldf_report;

typedef struct cldf_launch {
    uint32_t struct_size, flags;
    cl_command_queue queue; /* In-order or out-of-order. */
    const cl_event *wait;   /* The call's commands start after these. */
    size_t wait_count;
    /* Optional. Set on success to an event that covers the whole call, which you release; or with
     * CLDF_PREPARE_ONLY to NULL. */
    cl_event *done;
    /* Run this path or fail. "portable" and "neutral" (the best path with no vendor code) always
     * exist. NULL: $CLDEFORM_PATH as it was when the context was created, or the best path. */
    const char *path;
    cldf_report *report; /* Optional. Filled on success. */
    /* On a CUDA context: a CUstream or cudaStream_t, in place of queue, wait and done. NULL is the
     * legacy default stream. */
    void *stream;
    /* Optional. The call's scratch, in device memory: `size` bytes, so that here 0 means none, from
     * an offset or address that is a multiple of CLDF_WORKSPACE_ALIGNMENT. With fewer bytes than
     * CLDF_PREPARE_ONLY reports, the work is cut finer, or fails with CLDF_ERROR_SCRATCH. It is in
     * use until the call's commands have run. */
    const cldf_memory *workspace;
    /* Optional, with CLDF_PREPARE_ONLY. Set on success to a new plan of this call. */
    cldf_plan **plan;
} cldf_launch;
enum { CLDF_WORKSPACE_ALIGNMENT = 128 };

/* ---- Plans: one call of any operator, prepared once and run on new memory ---- */

/* tensors lists those that the call was given, without a packed weight: first the operands, in
 * their struct's order with grad_output last, and then the results. Pooling's indices follow its
 * output or grad_output. Each has the planned type, shape and strides, and the planned alignment up
 * to 16 bytes, or up to 64 for a CPU's buffers. launch sets no flags, path or plan. */
CLDF_API cldf_status cldf_plan_run(const cldf_plan *plan, const cldf_tensor *const *tensors,
                                   size_t count, const cldf_launch *launch);
/* The bytes of scratch that a run needs. 0 for NULL. */
CLDF_API size_t cldf_plan_workspace_size(const cldf_plan *plan);
/* Before its context is destroyed. Safe with work in flight, and with NULL. */
CLDF_API void cldf_plan_destroy(cldf_plan *plan);

/* ---- What the operators share ---- */

enum { CLDF_OP_DEFORM_CONV = 0, CLDF_OP_MAX_POOL = 1, CLDF_OP_DCN = 2, CLDF_OP_DEFORM_ATTN = 3 };
/* An operator's paths, best first. NULL past the last. */
CLDF_API const char *cldf_path_name(int32_t op, size_t index);

/* For the flags of convolution, DCN and attention. A sample with a coordinate of exactly -1 gets
 * no offset gradient, as in mmcv. Without it the sample gets the slope towards the image, as in
 * torchvision. */
enum { CLDF_ZERO_SLOPE_AT_MINUS_ONE = 1 << 8 };

/* Never changes size. With D spatial axes the first D entries apply, and the rest stay zero. */
typedef struct cldf_window {
    int32_t stride[3];   /* 0: the kernel size for pooling, otherwise 1. */
    int32_t dilation[3]; /* 0: 1. */
    int32_t pad_begin[3], pad_end[3];
} cldf_window;

/* ---- Deformable convolution over D = 1, 2 or 3 spatial axes ----
 *
 * T is the number of kernel taps. Both group counts follow from the shapes. Tensors share the
 * input's floating-point type, except that offset, mask and bias may each be F32 beside 16-bit
 * data. A gradient has the shape and type of its operand, except that those of weight and bias
 * may each have the input's type, or be F32 beside 16-bit data. */

/* mask holds logits, and each sample takes the sigmoid of its own. Forward only. */
enum { CLDF_CONV_SIGMOID_MASK = 1 << 0 };
enum {
    CLDF_ACTIVATION_NONE = 0,
    CLDF_ACTIVATION_RELU = 1,
    CLDF_ACTIVATION_CLAMP = 2,      /* To clamp_low .. clamp_high. Either may be infinite. */
    CLDF_ACTIVATION_LEAKY_RELU = 3, /* Multiplies what is below 0 by negative_slope. */
    CLDF_ACTIVATION_SILU = 4        /* x * sigmoid(x) */
};

typedef struct cldf_deform_conv {
    uint32_t struct_size, flags;
    cldf_window window;
    const cldf_tensor *input;  /* N, C, in... */
    const cldf_tensor *offset; /* N, offset_groups * T * D, out...; (dy, dx) per tap in 2-D. */
    const cldf_tensor *mask;   /* N, offset_groups * T, out...; NULL for DCNv1. */
    const cldf_tensor *weight; /* K, C / groups, kernel... */
    const cldf_tensor *bias;   /* K; optional, and not needed for its own gradient. */
    /* Forward only: output = activation(convolution + bias + residual), rounded once. */
    const cldf_tensor *residual; /* Optional. It has the output's shape and type. */
    uint32_t activation, reserved;
    double clamp_low, clamp_high, negative_slope; /* 0 unless the activation uses them. */
} cldf_deform_conv;

typedef struct cldf_deform_conv_grads {
    uint32_t struct_size, reserved;
    const cldf_tensor *input, *offset, *mask, *weight, *bias; /* NULL: not computed. */
} cldf_deform_conv_grads;

/* Sets only the rank and shape of *output (N, K, out...). Needs only input and weight. */
CLDF_API cldf_status cldf_deform_conv_shape(const cldf_deform_conv *op, cldf_tensor *output);
CLDF_API cldf_status cldf_deform_conv_forward(cldf_context *ctx, const cldf_deform_conv *op,
                                              const cldf_tensor *output, const cldf_launch *launch);
CLDF_API cldf_status cldf_deform_conv_backward(cldf_context *ctx, const cldf_deform_conv *op,
                                               const cldf_tensor *grad_output,
                                               const cldf_deform_conv_grads *grads,
                                               const cldf_launch *launch);

/* ---- Max pooling over 1, 2 or 3 spatial axes ----
 *
 * Indices have any integer type that fits, and count row-major through one unpadded channel. */

enum { CLDF_POOL_CEIL = 1 << 0 };
typedef struct cldf_max_pool {
    uint32_t struct_size, flags;
    cldf_window window;
    int32_t kernel[3], reserved;
    const cldf_tensor *input;   /* N, C, in...; backward does not read it, and takes NULL. */
    const cldf_tensor *indices; /* N, C, out...; forward writes it if given, backward reads it. */
} cldf_max_pool;

/* Sets only the rank and shape of *output. */
CLDF_API cldf_status cldf_max_pool_shape(const cldf_max_pool *op, cldf_tensor *output);
CLDF_API cldf_status cldf_max_pool_forward(cldf_context *ctx, const cldf_max_pool *op,
                                           const cldf_tensor *output, const cldf_launch *launch);
CLDF_API cldf_status cldf_max_pool_backward(cldf_context *ctx, const cldf_max_pool *op,
                                            const cldf_tensor *grad_output,
                                            const cldf_tensor *grad_input,
                                            const cldf_launch *launch);

/* ---- DCNv3 and DCNv4: grouped deformable aggregation with no weights ----
 *
 * G is groups and P the number of points, ordered with the kernel's column slowest. Types follow
 * the rules of deformable convolution. */

enum {
    CLDF_DCN_REMOVE_CENTER = 1 << 0, /* Drop the middle point of an odd kernel. */
    /* DCNv4: mask is NULL, and offset is N, Ho, Wo, at least 3 * G * P. Each group holds P pairs
     * and then P weights. The tail is not read, and its gradient is zero. */
    CLDF_DCN_PACKED = 1 << 1
};
typedef struct cldf_dcn {
    uint32_t struct_size, flags;
    cldf_window window;
    int32_t kernel[2]; /* Height, width. */
    int32_t groups, reserved;
    double offset_scale;       /* 0: 1. */
    const cldf_tensor *input;  /* N, H, W, G * D */
    const cldf_tensor *offset; /* N, Ho, Wo, G * P * 2; (dx, dy) per point. */
    const cldf_tensor *mask;   /* N, Ho, Wo, G * P */
} cldf_dcn;

typedef struct cldf_dcn_grads {
    uint32_t struct_size, reserved;
    const cldf_tensor *input, *offset, *mask; /* NULL: not computed. */
} cldf_dcn_grads;

/* Sets only the rank and shape of *output (N, Ho, Wo, G * D). Needs only input. */
CLDF_API cldf_status cldf_dcn_shape(const cldf_dcn *op, cldf_tensor *output);
CLDF_API cldf_status cldf_dcn_forward(cldf_context *ctx, const cldf_dcn *op,
                                      const cldf_tensor *output, const cldf_launch *launch);
CLDF_API cldf_status cldf_dcn_backward(cldf_context *ctx, const cldf_dcn *op,
                                       const cldf_tensor *grad_output, const cldf_dcn_grads *grads,
                                       const cldf_launch *launch);

/* ---- Multi-scale deformable attention ----
 *
 * Q queries and M heads of width D sample P points in each of L levels. locations, weights and
 * references may each be F32 beside 16-bit values. */

/* weights holds logits. The softmax is over all the points of a query and head. */
enum { CLDF_ATTN_SOFTMAX = 1 << 0 };
typedef struct cldf_deform_attn {
    uint32_t struct_size, flags;
    const cldf_tensor *value;     /* N, S, M, D: the levels one after another, each row-major. */
    const cldf_tensor *locations; /* N, Q, M, L, P, 2; (x, y), with 0..1 spanning the level. */
    const cldf_tensor *weights;   /* N, Q, M, L, P */
    size_t level_count;           /* L */
    const int64_t *level_shapes;  /* Host memory: L pairs (height, width). */
    const int64_t *level_starts;  /* Host memory, optional: checked against level_shapes. */
    /* Host memory, optional: the number of points in each of the L levels. With it, the axes L and
     * P are one axis of their sum, so locations has rank 5 and weights rank 4. */
    const int64_t *level_points;
    /* Optional: N, Q, L, 2 for points (x, y), or N, Q, L, 4 for boxes (x, y, w, h). With it,
     * locations holds offsets: in pixels from a point, or from a box's centre in units of its size
     * over twice the level's number of points. */
    const cldf_tensor *references;
} cldf_deform_attn;

typedef struct cldf_deform_attn_grads {
    uint32_t struct_size, reserved;
    const cldf_tensor *value, *locations, *weights, *references; /* NULL: not computed. */
} cldf_deform_attn_grads;

/* Sets only the rank and shape of *output (N, Q, M * D). Needs only value and locations. */
CLDF_API cldf_status cldf_deform_attn_shape(const cldf_deform_attn *op, cldf_tensor *output);
CLDF_API cldf_status cldf_deform_attn_forward(cldf_context *ctx, const cldf_deform_attn *op,
                                              const cldf_tensor *output, const cldf_launch *launch);
CLDF_API cldf_status cldf_deform_attn_backward(cldf_context *ctx, const cldf_deform_attn *op,
                                               const cldf_tensor *grad_output,
                                               const cldf_deform_attn_grads *grads,
                                               const cldf_launch *launch);

#ifdef __cplusplus
}
#endif
#endif

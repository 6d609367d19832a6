/* The library's entry point, and the custom operators through which the runtime calls a node. */
#include "device.h"

#include <pthread.h>

/* That of ONNX Runtime 1.16, the first in which a kernel written in C can return an error. */
enum { API_VERSION = 16 };
_Static_assert(ORT_API_VERSION >= API_VERSION,
               "the header of ONNX Runtime 1.16 or later is needed");

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

const OrtApi *ort;

static const node_kind *const kinds[] = {&deform_conv_node, &mmcv_deform_conv_node,
                                         &mmcv_modulated_deform_conv_node, &mmcv_attention_node,
                                         &dcnv3_node};
static const char *const domain_names[] = {"", "mmdeploy"};
enum {
    KIND_COUNT = sizeof kinds / sizeof *kinds,
    DOMAIN_COUNT = sizeof domain_names / sizeof *domain_names
};

/* The runtime infers the output's type from the operator that it picks, so each type has one. */
typedef struct custom_op {
    OrtCustomOp base;
    const node_kind *kind;
    ONNXTensorElementDataType type;
    ort_device *device;
} custom_op;

typedef struct node {
    const custom_op *op;
    max_align_t state[];
} node;

static const custom_op *op_of(const OrtCustomOp *base)
{
    return (const custom_op *)base;
}

/* Says who failed, since at a session's start the runtime does not. */
static OrtStatus *attributed(const node_kind *kind, OrtStatus *status)
{
    if (!status)
        return NULL;
    OrtStatus *named = fail(ort->GetErrorCode(status), "cldeform's %s: %s", kind->name,
                            ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return named;
}

static void destroy_node(void *kernel)
{
    node *self = kernel;
    if (self->op->kind->destroy)
        self->op->kind->destroy(self->state);
    device_remove_node(self->op->device);
    free(self);
}

static OrtStatus *create_node(const OrtCustomOp *base, const OrtApi *api, const OrtKernelInfo *info,
                              void **kernel)
{
    (void)api;
    const custom_op *op = op_of(base);
    node *self = calloc(1, sizeof *self + op->kind->state_size);
    if (!self)
        return attributed(op->kind, fail(ORT_FAIL, "out of host memory"));
    self->op = op;
    device_add_node(op->device);
    OrtStatus *status = op->kind->create ? op->kind->create(self->state, info) : NULL;
    if (status)
        destroy_node(self);
    else
        *kernel = self;
    return attributed(op->kind, status);
}

static OrtStatus *run_node(node *self, OrtKernelContext *context)
{
    cldf_tensor views[MAX_INPUTS];
    node_run run = {.context = context, .device = self->op->device};
    for (size_t i = 0; i < self->op->kind->input_count; i++)
        TRY(view_input(context, i, &views[i], &run.inputs[i]));
    return self->op->kind->compute(self->state, &run);
}

static OrtStatus *compute_node(void *kernel, OrtKernelContext *context)
{
    node *self = kernel;
    log_to(context);
    OrtStatus *status = run_node(self, context);
    log_to(NULL);
    return attributed(self->op->kind, status);
}

static const char *name(const OrtCustomOp *op)
{
    return op_of(op)->kind->name;
}

static const char *provider(const OrtCustomOp *op)
{
    (void)op;
    return "CPUExecutionProvider";
}

static size_t input_count(const OrtCustomOp *op)
{
    return op_of(op)->kind->input_count;
}

static size_t output_count(const OrtCustomOp *op)
{
    (void)op;
    return 1;
}

/* Of inputs and outputs alike. The later inputs may have any type, which cldeform then checks. */
static ONNXTensorElementDataType element_type(const OrtCustomOp *op, size_t index)
{
    return index == 0 ? op_of(op)->type : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

/* Of inputs and outputs alike. */
static OrtCustomOpInputOutputCharacteristic characteristic(const OrtCustomOp *op, size_t index)
{
    return index < op_of(op)->kind->required_inputs ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
}

static OrtMemType memory_type(const OrtCustomOp *op, size_t index)
{
    (void)op, (void)index;
    return OrtMemTypeDefault;
}

static const OrtCustomOp callbacks = {
    .version = API_VERSION,
    .GetName = name,
    .GetExecutionProviderType = provider,
    .GetInputTypeCount = input_count,
    .GetOutputTypeCount = output_count,
    .GetInputType = element_type,
    .GetOutputType = element_type,
    .GetInputCharacteristic = characteristic,
    .GetOutputCharacteristic = characteristic,
    .GetInputMemoryType = memory_type,
    .CreateKernelV2 = create_node,
    .KernelComputeV2 = compute_node,
    .KernelDestroy = destroy_node,
};

/* The operators for one device selector. They are never freed: the runtime borrows them, and does
 * not say when it has finished. */
typedef struct registration {
    struct registration *next;
    OrtCustomOpDomain *domains[DOMAIN_COUNT];
    custom_op ops[KIND_COUNT][FLOAT_TYPE_COUNT];
    char selector[256];
} registration;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the list, and setting `ort`. */
static registration *registrations;

static OrtStatus *fill_domain(registration *entry, size_t domain, ort_device *device)
{
    TRY(ort->CreateCustomOpDomain(domain_names[domain], &entry->domains[domain]));
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        if (strcmp(kinds[kind]->domain, domain_names[domain]) != 0)
            continue;
        for (size_t type = 0; type < FLOAT_TYPE_COUNT; type++) {
            custom_op *op = &entry->ops[kind][type];
            *op = (custom_op){callbacks, kinds[kind], float_types[type], device};
            TRY(ort->CustomOpDomain_Add(entry->domains[domain], &op->base));
        }
    }
    return NULL;
}

static OrtStatus *add_registration(const registration *wanted)
{
    registration *entry = malloc(sizeof *entry);
    ort_device *device = entry ? device_create(entry->selector) : NULL;
    OrtStatus *status = device ? NULL : fail(ORT_FAIL, "cldeform: out of host memory");
    if (!entry)
        return status;
    *entry = *wanted;
    for (size_t i = 0; i < DOMAIN_COUNT && !status; i++)
        status = fill_domain(entry, i, device);
    if (status) {
        for (size_t i = 0; i < DOMAIN_COUNT; i++)
            ort->ReleaseCustomOpDomain(entry->domains[i]);
        free(device);
        free(entry);
        return status;
    }
    entry->next = registrations;
    registrations = entry;
    return NULL;
}

static OrtStatus *register_with(OrtSessionOptions *options)
{
    /* The runtime refuses to start a session whose options hold a domain twice. */
    static const char done_key[] = "cldeform.registered", device_key[] = "cldeform.device";
    int is_done = 0, has_device = 0;
    TRY(ort->HasSessionConfigEntry(options, done_key, &is_done));
    if (is_done)
        return NULL;

    registration wanted = {0};
    size_t size = sizeof wanted.selector;
    TRY(ort->HasSessionConfigEntry(options, device_key, &has_device));
    if (has_device &&
        !succeeded(ort->GetSessionConfigEntry(options, device_key, wanted.selector, &size)))
        return fail(ORT_INVALID_ARGUMENT, "%s has %zu bytes, but may have at most %zu", device_key,
                    size - 1, sizeof wanted.selector - 1);
    const registration *entry = registrations;
    while (entry && strcmp(entry->selector, wanted.selector) != 0)
        entry = entry->next;
    if (!entry) {
        TRY(add_registration(&wanted));
        entry = registrations;
    }
    for (size_t i = 0; i < DOMAIN_COUNT; i++)
        TRY(ort->AddCustomOpDomain(options, entry->domains[i]));
    return ort->AddSessionConfigEntry(options, done_key, "1");
}

EXPORT OrtStatus *ORT_API_CALL RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base)
{
    const OrtApi *api = base->GetApi(API_VERSION);
    if (!api)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "cldeform needs ONNX Runtime 1.16 or later");
    pthread_mutex_lock(&lock);
    if (!ort)
        ort = api;
    OrtStatus *status =
        ort == api ? register_with(options)
                   : api->CreateStatus(ORT_FAIL, "cldeform already serves another copy of ONNX "
                                                 "Runtime in this process");
    pthread_mutex_unlock(&lock);
    return status;
}

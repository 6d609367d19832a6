/* Runs a small DCNv2 network as an inference engine would: every layer is a plan with packed
 * weights, and all of them share one workspace.
 *
 * Each block is output = relu(dcn(input) + input), where an ordinary convolution predicts the
 * offsets and the mask's logits. A global max pool ends the network. */
#include <cldeform.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 32, SIDE = 20, TAPS = 9, BLOCKS = 3, LAYERS = 2 * BLOCKS + 1, FRAMES = 3 };
enum { MOST_TENSORS = 6, MOST_BUFFERS = 32 };

/* One operator call, and its plan. */
typedef struct layer {
    cldf_tensor input, offset, mask, weight, bias, output;
    cldf_deform_conv conv;
    cldf_max_pool pool;
    cldf_plan *plan;
    const cldf_tensor *tensors[MOST_TENSORS]; /* What the plan's runs take. */
    size_t count;
} layer;

static cl_context context;
static cl_command_queue queue;
static cldf_context *library;
static cl_mem buffers[MOST_BUFFERS];
static size_t buffer_count;

static void require(int succeeded, const char *message)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void check(cldf_status status)
{
    require(status == CLDF_OK, cldf_last_error());
}

static cldf_memory new_memory(size_t bytes)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    require(buffer && buffer_count < MOST_BUFFERS, "cannot make a buffer");
    buffers[buffer_count++] = buffer;
    return (cldf_memory){.buffer = buffer, .size = bytes};
}

static cldf_tensor new_tensor(int64_t n, int64_t channels, int64_t side)
{
    return (cldf_tensor){.memory = new_memory((size_t)(n * channels * side * side) * sizeof(float)),
                         .rank = 4,
                         .shape = {n, channels, side, side}};
}

/* Stands in for trained weights and camera frames: values between -scale and scale. */
static void fill(const cldf_tensor *tensor, float scale)
{
    static uint32_t state = 1;
    float *values = malloc(tensor->memory.size);
    require(values != NULL, "out of memory");
    for (size_t i = 0; i < tensor->memory.size / sizeof(float); i++) {
        state = state * 1664525u + 1013904223u;
        values[i] = scale * ((float)(state >> 8) / (1 << 23) - 1);
    }
    require(clEnqueueWriteBuffer(queue, tensor->memory.buffer, CL_TRUE, 0, tensor->memory.size,
                                 values, 0, NULL, NULL) == CL_SUCCESS,
            "cannot write a buffer");
    free(values);
}

/* A view of some of a tensor's channels. */
static cldf_tensor channels_of(cldf_tensor tensor, int first, int count)
{
    tensor.memory.offset = (size_t)first * SIDE * SIDE * sizeof(float);
    tensor.memory.size = 0;
    tensor.shape[1] = count;
    return tensor;
}

static void take(layer *l, const cldf_tensor *tensor)
{
    if (tensor)
        l->tensors[l->count++] = tensor;
}

/* l has its input, offset and output, and conv has whatever is to be fused. */
static void finish_convolution(layer *l)
{
    const int64_t outputs = l->output.shape[1];
    l->weight = new_tensor(outputs, CHANNELS, 3);
    l->bias = new_tensor(outputs, 1, 1);
    l->bias.rank = 1;
    fill(&l->weight, 0.1f);
    fill(&l->bias, 0.1f);
    l->conv.window = (cldf_window){.pad_begin = {1, 1}, .pad_end = {1, 1}};
    l->conv.input = &l->input;
    l->conv.offset = &l->offset;
    l->conv.weight = &l->weight;
    l->conv.bias = &l->bias;
    const cldf_tensor *const order[] = {&l->input, &l->offset,       l->conv.mask,
                                        &l->bias,  l->conv.residual, &l->output};
    for (size_t i = 0; i < MOST_TENSORS; i++)
        take(l, order[i]);
}

/* With offsets of zero, which are one number broadcast, a convolution is an ordinary one. */
static void describe_block(layer *branch, layer *dcn, cldf_tensor input, cldf_memory zero)
{
    *branch = (layer){.input = input,
                      .offset = {.memory = zero,
                                 .rank = 4,
                                 .flags = CLDF_TENSOR_STRIDED,
                                 .shape = {1, 2LL * TAPS, SIDE, SIDE}},
                      .output = new_tensor(1, 3LL * TAPS, SIDE),
                      .conv = CLDF_INIT(cldf_deform_conv, .mask = NULL)};
    finish_convolution(branch);
    *dcn = (layer){.input = input,
                   .offset = channels_of(branch->output, 0, 2 * TAPS),
                   .mask = channels_of(branch->output, 2 * TAPS, TAPS),
                   .output = new_tensor(1, CHANNELS, SIDE),
                   .conv = CLDF_INIT(cldf_deform_conv, .flags = CLDF_CONV_SIGMOID_MASK,
                                     .mask = &dcn->mask, .residual = &dcn->input,
                                     .activation = CLDF_ACTIVATION_RELU)};
    finish_convolution(dcn);
}

static void describe_network(layer *layers, cldf_tensor frame)
{
    const cldf_tensor zero = new_tensor(1, 1, 1);
    fill(&zero, 0);
    layer *l = layers;
    for (int block = 0; block < BLOCKS; block++, l += 2)
        describe_block(l, l + 1, block ? l[-1].output : frame, zero.memory);
    *l = (layer){.input = l[-1].output,
                 .output = new_tensor(1, CHANNELS, 1),
                 .pool = CLDF_INIT(cldf_max_pool, .kernel = {SIDE, SIDE}, .input = &l->input)};
    take(l, &l->input);
    take(l, &l->output);
}

static cldf_status call(const layer *l, const cldf_launch *launch)
{
    return l->conv.input ? cldf_deform_conv_forward(library, &l->conv, &l->output, launch)
                         : cldf_max_pool_forward(library, &l->pool, &l->output, launch);
}

/* Returns the workspace that suits them all. */
static cldf_memory make_plans(layer *layers)
{
    size_t bytes = CLDF_WORKSPACE_ALIGNMENT;
    for (layer *l = layers; l < layers + LAYERS; l++) {
        const uint32_t flags = CLDF_PREPARE_ONLY | (l->conv.input ? CLDF_PACK_WEIGHTS : 0);
        check(call(l, &CLDF_INIT(cldf_launch, .flags = flags, .queue = queue, .plan = &l->plan)));
        if (cldf_plan_workspace_size(l->plan) > bytes)
            bytes = cldf_plan_workspace_size(l->plan);
    }
    return new_memory(bytes);
}

static void read_features(const layer *last, float features[CHANNELS])
{
    require(clEnqueueReadBuffer(queue, last->output.memory.buffer, CL_TRUE, 0,
                                CHANNELS * sizeof(float), features, 0, NULL, NULL) == CL_SUCCESS,
            "cannot read a buffer");
}

/* Plans are all that an engine needs. The ordinary calls are here to show that they agree. */
static void run_frame(const layer *layers, const cldf_memory *workspace)
{
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = queue, .workspace = workspace);
    float planned[CHANNELS], ordinary[CHANNELS];
    for (const layer *l = layers; l < layers + LAYERS; l++)
        check(cldf_plan_run(l->plan, l->tensors, l->count, &launch));
    read_features(&layers[LAYERS - 1], planned);

    for (const layer *l = layers; l < layers + LAYERS; l++)
        check(call(l, &CLDF_INIT(cldf_launch, .queue = queue)));
    read_features(&layers[LAYERS - 1], ordinary);
    for (int c = 0; c < CHANNELS; c++)
        require(fabsf(planned[c] - ordinary[c]) < 1e-4f, "the plans and the calls disagree");
    printf("features %.4f %.4f %.4f ..., as from ordinary calls\n", planned[0], planned[1],
           planned[2]);
}

int main(void)
{
    cl_device_id device;
    check(cldf_open_device(NULL, &context, &device, &queue));
    check(cldf_context_create(context, device, NULL, &library));

    static layer layers[LAYERS];
    const cldf_tensor frame = new_tensor(1, CHANNELS, SIDE);
    describe_network(layers, frame);
    const cldf_memory workspace = make_plans(layers);
    printf("%d plans share a workspace of %zu bytes\n", LAYERS, workspace.size);
    for (int i = 0; i < FRAMES; i++) {
        fill(&frame, 1);
        run_frame(layers, &workspace);
    }

    for (layer *l = layers; l < layers + LAYERS; l++)
        cldf_plan_destroy(l->plan);
    cldf_context_destroy(library);
    while (buffer_count > 0)
        clReleaseMemObject(buffers[--buffer_count]);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}

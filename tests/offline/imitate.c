/* Lists the programs that the library would build on a GPU that this machine lacks.
 *
 * Prepares every operator's layers on the stub back end, described as that GPU. Writes each source
 * to FOLDER/NUMBER.cl, and prints for each kernel a line of tab-separated fields: NUMBER, kernel,
 * build options, and the call that first needed it. */
#include "../knobs.h"
#include "../stub_backend.h"
#include "engines/engine.h"
#include "operators/operator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 4096 };

typedef struct gpu {
    const char *name;
    int nvidia_capability, max_group_size, local_kib, compute_units;
    bool fp64;
    int atomic_language; /* 0 without cl_ext_float_atomics. */
    int large_local_kib; /* As on OpenCL. */
    cldf_matrix_unit unit;
} gpu;

static const gpu gpus[] = {
    {"sm_90", 90, 1024, 48, 132, true, .large_local_kib = 226},
    {"sm_86", 86, 1024, 48, 82, .fp64 = true},
    {"sm_75", 75, 1024, 48, 40, .fp64 = true},
    {"gfx1100", 0, 256, 64, 48, true, .unit = CLDF_UNIT_WMMA_GFX11},
    {"gfx1201", 0, 256, 64, 32, true, .unit = CLDF_UNIT_WMMA_GFX12},
    {"gfx90a", 0, 256, 64, 104, true, .unit = CLDF_UNIT_MFMA},
    {"gfx942", 0, 256, 64, 304, true, .unit = CLDF_UNIT_MFMA},
    {"dg2", 0, 1024, 64, 32, false, 300, .unit = CLDF_UNIT_DPAS_8},
    {"xe2", 0, 1024, 128, 20, true, 300, .unit = CLDF_UNIT_DPAS_16},
};

static const char *folder, *default_name = "default";
static char current_call[TEXT_SIZE];
static verify_session session;

static void require(bool good, const char *what, const char *why)
{
    if (!good) {
        fprintf(stderr, "%s: %s\n", what, why);
        exit(EXIT_FAILURE);
    }
}

static void list_kernel(const stub_program *program, const char *name)
{
    char path[TEXT_SIZE];
    snprintf(path, sizeof path, "%s/%d.cl", folder, program->number);
    FILE *file = fopen(path, "w");
    require(file && fputs(program->source, file) >= 0 && fclose(file) == 0, path,
            "could not be written");
    printf("%d\t%s\t%s\t%s\n", program->number, name, program->options, current_call);
}

static cldf_device describe(const gpu *gpu)
{
    cldf_device device = stub_device(gpu->nvidia_capability ? CLDF_FAMILY_NVIDIA : CLDF_FAMILY_GPU);
    snprintf(device.architecture, sizeof device.architecture, "%s", gpu->name);
    device.nvidia_capability = gpu->nvidia_capability;
    device.compute_units = gpu->compute_units;
    device.max_group_size = gpu->max_group_size;
    device.local_bytes = (int64_t)gpu->local_kib << 10;
    device.large_local_bytes = (int64_t)gpu->large_local_kib << 10;
    device.fp64 = gpu->fp64;
    device.atomic_add = gpu->atomic_language ? CLDF_ATOMIC_NATIVE : CLDF_ATOMIC_COMPARE_AND_SWAP;
    device.atomic_language = gpu->atomic_language;
    if (strncmp(gpu->name, "gfx", 3) == 0)
        device.atomic_add = CLDF_ATOMIC_AMD;
    device.matrix_unit = gpu->unit;
    return device;
}

static knob_set prepare(const char *layer, const verify_case *test, const char *path,
                        const char *knob)
{
    snprintf(current_call, sizeof current_call, "%s %s %s %s%s%s%s%s", layer,
             verify_dtype_words[test->dtype], verify_layout_words[test->layout],
             path ? path : default_name, test->deterministic ? " deterministic" : "",
             test->tf32 ? " tf32" : "", knob ? " tuned " : "", knob ? knob : "");
    knob_set read = {0};
    const cldf_status status = knobs_read_by(&session, test, path, &read);
    require(status == CLDF_OK, current_call, cldf_last_error());
    return read;
}

static void prepare_each_choice(const char *layer, const verify_case *test, const char *path,
                                const knob_set *read)
{
    cldf_tuning *tuning = &session.ctx->tuning;
    for (int i = 0; i < read->count; i++) {
        const cldf_knob *knob = read->knobs[i];
        for (int choice = 0; choice < knob->choice_count; choice++) {
            require(cldf_tuning_set(tuning, knob->name, knob->choices[choice]) == CLDF_OK,
                    knob->name, "out of memory");
            prepare(layer, test, path, knob->name);
        }
        cldf_tuning_free(tuning);
    }
}

/* What a call runs by default once `tune` has turned the device's engine on. */
static void prepare_with_engine(const char *layer, const verify_case *test)
{
    const cldf_knob *knob = cldf_engine_switch(&session.ctx->device, (uint32_t)test->dtype);
    if (!knob)
        return;
    require(cldf_tuning_set(&session.ctx->tuning, knob->name, (cldf_choice){{1}}) == CLDF_OK,
            knob->name, "out of memory");
    default_name = "engine";
    prepare(layer, test, NULL, NULL);
    default_name = "default";
    cldf_tuning_free(&session.ctx->tuning);
}

/* Round 0 is what most users run. Round 1 adds named paths and flags, and round 2 tuning. */
static void prepare_layer(const char *layer, verify_case test, int round)
{
    prepare(layer, &test, NULL, NULL);
    prepare_with_engine(layer, &test);
    prepare(layer, &test, "neutral", NULL);
    const char *path;
    for (size_t index = 0; round > 0 && (path = cldf_path_name((int32_t)test.op, index)); index++) {
        for (int flags = 0; flags < 3; flags++) {
            test.deterministic = flags == 1;
            test.tf32 = flags == 2;
            const knob_set read = prepare(layer, &test, path, NULL);
            if (round == 2)
                prepare_each_choice(layer, &test, path, &read);
        }
    }
}

static void prepare_operator(int op, int round)
{
    const int last_dtype = session.ctx->device.fp64 ? CLDF_F64 : CLDF_BF16;
    for (const verify_layer *layer = verify_operators[op]->layers; layer->shape; layer++) {
        verify_case test;
        require(verify_case_compose(op, layer->shape, "", &test) == CLDF_OK, layer->name,
                cldf_last_error());
        for (test.dtype = CLDF_F32; test.dtype <= last_dtype && (round < 2 || layer->tuned);
             test.dtype++)
            for (test.layout = VERIFY_CHANNELS_LAST; test.layout >= VERIFY_DENSE; test.layout--)
                prepare_layer(layer->name, test, round);
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage", "imitate GPU FOLDER");
    const gpu *gpu = gpus;
    while (strcmp(gpu->name, argv[1]) != 0)
        require(++gpu < gpus + CLDF_COUNT(gpus), argv[1], "no such GPU");
    folder = argv[2];
    const cldf_device device = describe(gpu);
    require(stub_open(&device, &session) == CLDF_OK, "opening the stub", cldf_last_error());
    stub_on_kernel = list_kernel;
    for (int round = 0; round < 3; round++)
        for (int op = 0; op < VERIFY_OP_COUNT; op++)
            prepare_operator(op, round);
    cldf_context_destroy(session.ctx);
    return EXIT_SUCCESS;
}

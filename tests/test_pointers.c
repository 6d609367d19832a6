/* SVM and USM pointers, as tensors and as the workspace. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include "backend/opencl/state.h"
#include "fixture.h"
#include "shim.h"
#include "suites.h"
#include "verify/case_list.h"
#include "verify/trial.h"

#include <CL/cl_ext.h>
#include <string.h>

enum { RANDOM_CASES = 3 };

/* The suite's kind, and for USM its functions. */
static uint32_t kind;
static struct {
    clDeviceMemAllocINTEL_fn on_device, shared;
    clHostMemAllocINTEL_fn on_host;
    clMemBlockingFreeINTEL_fn release;
    clEnqueueMemcpyINTEL_fn copy;
} usm;

typedef enum usm_type { ON_DEVICE, SHARED, ON_HOST, USM_TYPES } usm_type;

static char *allocate(size_t size, usm_type type)
{
    const cl_uint alignment = CLDF_WORKSPACE_ALIGNMENT;
    void *block;
    if (kind == CLDF_MEMORY_SVM)
        block = clSVMAlloc(shared.context, CL_MEM_READ_WRITE, size, alignment);
    else if (type == ON_HOST)
        block = usm.on_host(shared.context, NULL, size, alignment, NULL);
    else
        block = (type == SHARED ? usm.shared : usm.on_device)(shared.context, shared.device, NULL,
                                                              size, alignment, NULL);
    ck_assert_ptr_nonnull(block);
    return block;
}

static void release(void *block)
{
    ASSERT_CL(clFinish(shared.queue));
    if (kind == CLDF_MEMORY_SVM)
        clSVMFree(shared.context, block);
    else
        ASSERT_CL(usm.release(shared.context, block));
}

static void copy(void *to, const void *from, int64_t size)
{
    ASSERT_CL((kind == CLDF_MEMORY_SVM ? clEnqueueSVMMemcpy : usm.copy)(
        shared.queue, CL_TRUE, to, from, (size_t)size, 0, NULL, NULL));
}

static cldf_memory memory_at(const void *address, size_t size)
{
    return (cldf_memory){.offset = (uintptr_t)address, .size = size, .kind = kind};
}

/* Copies the stage's memory, guard bytes and all, and moves a set of slots to the copy. */
static char *move_to_pointers(verify_stage *stage, unsigned slots, usm_type type)
{
    char *block = allocate((size_t)stage->size, type);
    copy(block, stage->initial, stage->size);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (slots >> slot & 1)
            stage->tensors[slot].memory = memory_at(block + stage->regions[slot].origin, 0);
    return block;
}

static void assert_right(verify_case test, unsigned slots, usm_type type)
{
    staged call;
    staged_open(&call, test);
    verify_stage *stage = &call.stage;
    char *block = move_to_pointers(stage, slots, type);
    const bool has_gradient = stage->arguments[VERIFY_GRAD_INPUT];
    verify_trial trial;
    verify_trial_begin(&trial, &shared, &call.problem, NULL);
    for (cldf_direction way = CLDF_FORWARD; way <= (has_gradient ? CLDF_BACKWARD : CLDF_FORWARD);
         way++) {
        ASSERT_OK(verify_trial_plan(&trial, stage->arguments, way));
        ASSERT_OK(verify_trial_call(&trial, stage->arguments, way));
    }
    verify_trial_end(&trial);
    ASSERT_OK(verify_stage_fetch(stage, shared.queue));
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (slots >> slot & 1 && region->end > region->begin)
            copy(stage->fetched + region->begin, block + region->begin,
                 region->end - region->begin);
    }
    verify_verdict verdict = {0};
    verify_stage_check(stage, has_gradient ? VERIFY_BOTH_CALLS : VERIFY_FORWARD_CALL, &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED, "%s\n%s", verify_case_format(&test).text,
                  verdict.message);
    release(block);
    staged_close(&call);
}

/* The same kernels take pointers, then a mix, then buffers again. */
START_TEST(pointers_of_any_layout_are_right_beside_buffers)
{
    const unsigned sets[] = {~0U, 0x55555555U, 0xaaaaaaaaU, 0};
    for (size_t i = 0; i < CLDF_COUNT(sets); i++)
        assert_right(case_of("%s", plain_cases[_i]), sets[i], ON_DEVICE);
    assert_right(case_of("%s planned=1", plain_cases[_i]), ~0U, ON_DEVICE);
    for (int seed = 0; seed < RANDOM_CASES; seed++)
        assert_right(verify_random_case(first_kind(_i, CLDF_F32), seed), ~0U, seed % USM_TYPES);
}
END_TEST

/* CLBlast takes only buffers, so its path works in the context's own scratch. */
START_TEST(a_pointer_serves_as_the_workspace)
{
    enum { START = 3 * CLDF_WORKSPACE_ALIGNMENT };
    const bool portable = _i;
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    call.launch.path = portable ? "portable" : NULL;
    call.launch.flags = CLDF_PREPARE_ONLY;
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_FORWARD));
    const size_t size = call.report.scratch_bytes;
    ck_assert_uint_gt(size, 0);
    char *block = allocate(START + size, ON_DEVICE);
    const cldf_memory workspace = memory_at(block + START, size);
    call.launch.flags = 0;
    call.launch.workspace = &workspace;
    cldf_context_trim(shared.ctx);
    const int64_t created = shim_count().buffers_created;
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_FORWARD));
    ck_assert_int_eq(shim_count().buffers_created - created, portable);
    staged_assert(&call, VERIFY_FORWARD_CALL);
    release(block);
    staged_close(&call);
}
END_TEST

/* Pools eight numbers into four. */
static cldf_status pool(cldf_memory from, cldf_memory to, const cldf_memory *workspace)
{
    const cldf_tensor input = {from, .rank = 3, .shape = {1, 1, 8}},
                      output = {to, .rank = 3, .shape = {1, 1, 4}};
    const cldf_max_pool op = CLDF_INIT(cldf_max_pool, .kernel = {2}, .input = &input);
    const cldf_launch launch =
        CLDF_INIT(cldf_launch, .queue = shared.queue, .workspace = workspace);
    const int64_t commands = shim_count().commands;
    const cldf_status status = cldf_max_pool_forward(shared.ctx, &op, &output, &launch);
    ck_assert(status == CLDF_OK || shim_count().commands == commands);
    return status;
}

START_TEST(unfit_pointers_are_refused)
{
    char *block = allocate(256, ON_DEVICE);
    const cldf_memory input = memory_at(block, 0), output = memory_at(block + 128, 0);
    const cldf_memory crooked = memory_at(block + 192, 64), taken = memory_at(block + 128, 64);
    ASSERT_REFUSED(pool(input, memory_at(block + 28, 0), NULL), CLDF_ERROR_INVALID, "overlaps");
    ASSERT_REFUSED(pool(memory_at(block, 31), output, NULL), CLDF_ERROR_INVALID, "size is 31");
    ASSERT_REFUSED(pool(memory_at(block + 2, 0), output, NULL), CLDF_ERROR_INVALID, "multiple");
    ASSERT_REFUSED(pool(memory_at(NULL, 0), output, NULL), CLDF_ERROR_INVALID, "offset is 0");
    ASSERT_REFUSED(pool(input, output, &crooked), CLDF_ERROR_INVALID, "workspace", "aligned to 64");
    ASSERT_REFUSED(pool(input, output, &taken), CLDF_ERROR_INVALID, "workspace", "overlaps");
    release(block);
}
END_TEST

START_TEST(a_device_without_them_says_so)
{
    char *block = allocate(256, ON_DEVICE);
    cldf_pointer_api *api = &cldf_opencl_of(shared.ctx->backend)->pointers;
    const cldf_pointer_api found = *api;
    api->set_svm = api->set_usm = NULL;
    /* The query for SVM, or that for the platform with the USM functions. */
    shim_fail("clGetDeviceInfo", kind == CLDF_MEMORY_USM);
    const cldf_status status = pool(memory_at(block, 0), memory_at(block + 128, 0), NULL);
    ck_assert_ptr_nonnull(shim_disarm());
    ASSERT_REFUSED(status, CLDF_ERROR_UNSUPPORTED, "input.memory.kind", shared.ctx->device.name,
                   kind == CLDF_MEMORY_USM ? "no unified shared" : "no shared virtual");
    *api = found;
    release(block);
}
END_TEST

START_TEST(usm_is_checked_against_its_allocation)
{
    static float ordinary[8];
    char *block = allocate(256, (usm_type)_i);
    const cldf_memory input = memory_at(block, 0), last = memory_at(block + 240, 0);
    ASSERT_OK(pool(input, last, NULL));
    ASSERT_REFUSED(pool(input, memory_at(block + 244, 0), NULL), CLDF_ERROR_INVALID, "output",
                   "offset 244", "256 bytes");
    ASSERT_REFUSED(pool(memory_at(ordinary, 0), last, NULL), CLDF_ERROR_INVALID, "input",
                   "no USM allocation");

    cldf_opencl elsewhere = *cldf_opencl_of(shared.ctx->backend);
    elsewhere.id = NULL;
    cldf_memory_facts facts;
    const cldf_status status = CLDF_BACKEND(&elsewhere.base, inspect, NULL, &input, "x", &facts);
    if (_i == ON_DEVICE)
        ASSERT_REFUSED(status, CLDF_ERROR_INVALID, "another device");
    else
        ASSERT_OK(status);
    release(block);
}
END_TEST

static void add_common(TCase *tests, uint32_t suite_kind)
{
    kind = suite_kind;
    tcase_add_loop_test(tests, pointers_of_any_layout_are_right_beside_buffers, 0, VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, a_pointer_serves_as_the_workspace, 0, 2);
    tcase_add_test(tests, unfit_pointers_are_refused);
    tcase_add_test(tests, a_device_without_them_says_so);
}

static bool has(cl_device_info capabilities)
{
    cl_bitfield bits = 0;
    clGetDeviceInfo(shared.device, capabilities, sizeof bits, &bits, NULL);
    return bits != 0;
}

const char *add_svm(TCase *tests)
{
    add_common(tests, CLDF_MEMORY_SVM);
    return has(CL_DEVICE_SVM_CAPABILITIES) ? NULL : "the device has no shared virtual memory";
}

static void find(const char *name, void *slot)
{
    cl_platform_id platform = NULL;
    clGetDeviceInfo(shared.device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    memcpy(slot, &address, sizeof address);
}

const char *add_usm(TCase *tests)
{
    if (!has(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL))
        return "the device has no unified shared memory";
    find("clDeviceMemAllocINTEL", &usm.on_device);
    find("clSharedMemAllocINTEL", &usm.shared);
    find("clHostMemAllocINTEL", &usm.on_host);
    find("clMemBlockingFreeINTEL", &usm.release);
    find("clEnqueueMemcpyINTEL", &usm.copy);
    add_common(tests, CLDF_MEMORY_USM);
    tcase_add_loop_test(tests, usm_is_checked_against_its_allocation, 0, USM_TYPES);
    return NULL;
}

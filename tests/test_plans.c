/* Plans: what they take, what they refuse, and what a run no longer does. That they are right on
 * every path is up to the cases with planned=1. */
#include "fixture.h"
#include "shim.h"
#include "suites.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 8, PACKED = CLDF_PREPARE_ONLY | CLDF_PACK_WEIGHTS };

static cldf_status make_plan(staged *call, cldf_direction direction, uint32_t flags,
                             cldf_plan **plan)
{
    cldf_launch launch = call->launch;
    launch.flags |= flags;
    launch.plan = plan;
    return verify_stage_call(&call->stage, shared.ctx, direction, &launch);
}

/* The forward of the plain convolution, with packed weights. */
typedef struct layer {
    staged call;
    cldf_plan *plan;
    const cldf_tensor *tensors[5];
} layer;

static void open_operands(layer *l, const char *settings)
{
    static const int slots[] = {VERIFY_INPUT, VERIFY_OFFSET, VERIFY_MASK, VERIFY_BIAS,
                                VERIFY_OUTPUT};
    staged_open(&l->call, case_of("%s %s", plain_cases[CLDF_OP_DEFORM_CONV], settings));
    for (size_t i = 0; i < CLDF_COUNT(slots); i++)
        l->tensors[i] = &l->call.stage.tensors[slots[i]];
    l->plan = NULL;
}

static void open_layer(layer *l, const char *settings)
{
    open_operands(l, settings);
    ASSERT_OK(make_plan(&l->call, CLDF_FORWARD, PACKED, &l->plan));
}

static cldf_status run_layer(layer *l)
{
    return cldf_plan_run(l->plan, l->tensors, CLDF_COUNT(l->tensors), &l->call.launch);
}

static void close_layer(layer *l)
{
    cldf_plan_destroy(l->plan);
    staged_close(&l->call);
}

/* The lists are those of the manual. */
START_TEST(a_plan_from_shapes_alone_runs_on_any_memory)
{
    static const struct {
        int op;
        cldf_direction direction;
        const char *settings, *names;
    } plans[] = {
        {CLDF_OP_DEFORM_CONV, CLDF_FORWARD, "", "input, offset, mask, weight, bias, output"},
        {CLDF_OP_DEFORM_CONV, CLDF_BACKWARD, "mask=0 bias=0",
         "input, offset, weight, grad_output, grads.input, grads.offset, grads.weight"},
        {CLDF_OP_MAX_POOL, CLDF_FORWARD, "", "input, output, indices"},
        {CLDF_OP_MAX_POOL, CLDF_BACKWARD, "", "grad_output, indices, grad_input"},
        {CLDF_OP_DCN, CLDF_FORWARD, "", "input, offset, mask, output"},
        {CLDF_OP_DEFORM_ATTN, CLDF_BACKWARD, "references=4 grads=ow",
         "value, locations, weights, references, grad_output, grads.locations, grads.references"},
    };
    for (size_t i = 0; i < CLDF_COUNT(plans); i++) {
        const cldf_direction direction = plans[i].direction;
        cldf_plan *plan = NULL;
        for (int seed = 1; seed <= 2; seed++) {
            staged call;
            staged_open(
                &call, case_of("%s %s seed=%d", plain_cases[plans[i].op], plans[i].settings, seed));
            if (!plan)
                ASSERT_OK(verify_problem_call(
                    &call.problem, shared.ctx, NULL, direction,
                    &CLDF_INIT(cldf_launch, .flags = CLDF_PREPARE_ONLY, .plan = &plan)));
            const cldf_tensor *tensors[VERIFY_SLOT_COUNT];
            size_t count = 0;
            for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
                if (verify_slot_is_touched(&call.problem, slot, direction))
                    tensors[count++] = &call.stage.tensors[slot];
            ASSERT_REFUSED(cldf_plan_run(plan, tensors, 1, &call.launch), CLDF_ERROR_INVALID,
                           "count is 1", plans[i].names);
            ASSERT_OK(cldf_plan_run(plan, tensors, count, &call.launch));
            staged_assert(&call, 1u << direction);
            staged_close(&call);
        }
        cldf_plan_destroy(plan);
    }
}
END_TEST

static int64_t commands_of(cldf_status status, shim_counts before)
{
    ASSERT_OK(status);
    const shim_counts after = shim_count();
    ck_assert_int_eq(after.builds, before.builds);
    return after.commands - before.commands;
}

/* The weights are spoilt once the plan has them, whether they were on the device or the host. */
START_TEST(packed_weights_are_read_once)
{
    static const char *const paths[] = {"neutral", "gather", "portable"};
    layer l;
    open_operands(&l, "");
    verify_stage *stage = &l.call.stage;
    const struct verify_region weight = stage->regions[VERIFY_WEIGHT];
    l.call.launch.path = paths[_i / 2];
    ASSERT_OK(staged_call(&l.call, shared.ctx, CLDF_FORWARD));
    const size_t unpacked_scratch = l.call.report.scratch_bytes;
    shim_counts before = shim_count();
    const int64_t unpacked = commands_of(staged_call(&l.call, shared.ctx, CLDF_FORWARD), before);
    ASSERT_OK(verify_stage_reset(stage, shared.queue));
    if (_i % 2)
        stage->tensors[VERIFY_WEIGHT].memory = (cldf_memory){
            .offset = (uintptr_t)(stage->initial + weight.origin), .kind = CLDF_MEMORY_HOST};
    ASSERT_OK(make_plan(&l.call, CLDF_FORWARD, PACKED, &l.plan));
    ck_assert_uint_lt(cldf_plan_workspace_size(l.plan), unpacked_scratch);
    ck_assert_uint_eq(cldf_plan_workspace_size(l.plan), l.call.report.scratch_bytes);

    memset(stage->initial + weight.begin, 0xff, (size_t)(weight.end - weight.begin));
    ASSERT_OK(verify_stage_reset(stage, shared.queue));
    l.call.launch.path = NULL;
    before = shim_count();
    ck_assert_int_eq(commands_of(run_layer(&l), before), unpacked - 1);
    staged_assert(&l.call, VERIFY_FORWARD_CALL);
    close_layer(&l);
}
END_TEST

START_TEST(a_plan_runs_on_host_memory)
{
    layer l;
    open_operands(&l, "");
    verify_stage *stage = &l.call.stage;
    memcpy(stage->fetched, stage->initial, (size_t)stage->size);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        stage->tensors[slot].memory =
            (cldf_memory){.offset = (uintptr_t)(stage->fetched + stage->regions[slot].origin),
                          .kind = CLDF_MEMORY_HOST};
    ASSERT_OK(make_plan(&l.call, CLDF_FORWARD, PACKED, &l.plan));
    ASSERT_OK(run_layer(&l));
    verify_verdict verdict = {0};
    verify_stage_check(stage, VERIFY_FORWARD_CALL, &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED, "%s", verdict.message);
    close_layer(&l);
}
END_TEST

START_TEST(a_run_takes_the_workspace_and_allocates_nothing)
{
    layer l;
    open_layer(&l, "");
    cldf_memory workspace;
    const size_t size = cldf_plan_workspace_size(l.plan);
    ASSERT_OK(VERIFY_DEVICE(&shared, allocate, size, NULL, false, &workspace));
    cldf_context_trim(shared.ctx);
    l.call.launch.workspace = &workspace;
    const shim_counts before = shim_count();
    shim_fail("alloc", 0);
    const cldf_status status = run_layer(&l);
    const char *allocation = shim_disarm();
    ck_assert_ptr_null(allocation);
    ASSERT_OK(status);
    ck_assert_int_eq(shim_count().buffers_created, before.buffers_created);
    staged_assert(&l.call, VERIFY_FORWARD_CALL);

    workspace.size--;
    ASSERT_REFUSED(run_layer(&l), CLDF_ERROR_SCRATCH, "launch.workspace has", "the plan needs");
    VERIFY_DEVICE(&shared, release, &workspace);
    close_layer(&l);
}
END_TEST

/* Makes one change to the layer, expects the words, and takes the change back. */
#define ASSERT_MISFIT(change, ...)                                                                 \
    do {                                                                                           \
        const layer whole = l;                                                                     \
        (change);                                                                                  \
        ASSERT_REFUSED(run_layer(&l), CLDF_ERROR_INVALID, __VA_ARGS__);                            \
        l = whole;                                                                                 \
    } while (0)

START_TEST(a_run_that_does_not_fit_is_refused_by_name)
{
    layer l;
    open_layer(&l, "");
    cldf_tensor *t = l.call.stage.tensors;
    cldf_plan *other;
    const shim_counts before = shim_count();
    ASSERT_MISFIT(t[VERIFY_INPUT].shape[2] = 8, "tensors[0] does not fit the plan",
                  "input has shape (2, 16, 8, 11), expected (2, 16, 9, 11)");
    ASSERT_MISFIT(t[VERIFY_OFFSET].dtype = CLDF_F16, "tensors[1]",
                  "offset has type f16, expected f32");
    ASSERT_MISFIT(t[VERIFY_MASK].strides[3] = 0, "tensors[2]",
                  "mask has strides (891, 99, 11, 0), expected (891, 99, 11, 1)");
    ASSERT_MISFIT(l.tensors[3] = NULL, "tensors[3]", "bias is NULL");
    ASSERT_MISFIT(t[VERIFY_OUTPUT].memory.offset += 8, "tensors[4]",
                  "output is aligned to 8 bytes");
    ASSERT_MISFIT(t[VERIFY_OUTPUT].memory.buffer = NULL, "output.memory.buffer is NULL");
    ASSERT_MISFIT(t[VERIFY_OUTPUT].memory.size = 16, "output needs");
    ASSERT_MISFIT(t[VERIFY_OUTPUT].memory = t[VERIFY_INPUT].memory, "output", "overlaps input");
    ASSERT_MISFIT(l.call.launch.flags = CLDF_DETERMINISTIC, "launch.flags is 0x1");
    ASSERT_MISFIT(l.call.launch.path = "portable", "launch.path is \"portable\"");
    ASSERT_MISFIT(l.call.launch.plan = &other, "launch.plan is set");
    ASSERT_MISFIT(l.call.launch.queue = NULL, "launch.queue is NULL");
    ASSERT_MISFIT(l.plan = NULL, "plan is NULL");
    ASSERT_REFUSED(cldf_plan_run(l.plan, NULL, 5, &l.call.launch), CLDF_ERROR_INVALID,
                   "tensors is NULL");
    ASSERT_REFUSED(cldf_plan_run(l.plan, l.tensors, 5, NULL), CLDF_ERROR_INVALID, "launch is NULL");
    ck_assert_int_eq(shim_count().commands, before.commands);
    staged_assert(&l.call, VERIFY_NO_CALL);
    close_layer(&l);
}
END_TEST

START_TEST(a_plan_made_with_a_shifted_tensor_takes_any_such_shift)
{
    layer made, run;
    open_layer(&made, "layout=nhwc shift=1");
    open_operands(&run, "layout=nhwc shift=3");
    run.plan = made.plan;
    ASSERT_OK(run_layer(&run));
    staged_assert(&run.call, VERIFY_FORWARD_CALL);
    staged_close(&run.call);
    close_layer(&made);
}
END_TEST

START_TEST(asking_for_a_plan_wrongly_is_refused)
{
    layer l;
    open_operands(&l, "");
    ASSERT_REFUSED(make_plan(&l.call, CLDF_FORWARD, 0, &l.plan), CLDF_ERROR_INVALID,
                   "launch.plan is set", "CLDF_PREPARE_ONLY");
    ASSERT_REFUSED(make_plan(&l.call, CLDF_FORWARD, CLDF_PACK_WEIGHTS, NULL), CLDF_ERROR_INVALID,
                   "CLDF_PACK_WEIGHTS", "launch.plan is NULL");
    ASSERT_REFUSED(make_plan(&l.call, CLDF_BACKWARD, PACKED, &l.plan), CLDF_ERROR_INVALID,
                   "CLDF_PACK_WEIGHTS", "backward");
    l.call.stage.tensors[VERIFY_WEIGHT].memory.buffer = NULL;
    ASSERT_REFUSED(make_plan(&l.call, CLDF_FORWARD, PACKED, &l.plan), CLDF_ERROR_INVALID,
                   "weight.memory.buffer is NULL");
    l.call.launch.queue = NULL;
    ASSERT_REFUSED(make_plan(&l.call, CLDF_FORWARD, PACKED, &l.plan), CLDF_ERROR_INVALID,
                   "launch.queue is NULL");
    ck_assert_ptr_null(l.plan);
    ck_assert_uint_eq(cldf_plan_workspace_size(NULL), 0);
    staged_assert(&l.call, VERIFY_NO_CALL);
    close_layer(&l);
}
END_TEST

START_TEST(a_failure_while_planning_leaks_nothing)
{
    layer l;
    open_layer(&l, "");
    l.call.launch.path = l.call.report.path;
    int64_t failures = 0;
    for (bool failed = true; failed; failures += failed) {
        const shim_counts before = shim_count();
        cldf_plan *plan = NULL;
        shim_fail("", failures);
        const cldf_status status = make_plan(&l.call, CLDF_FORWARD, PACKED, &plan);
        failed = shim_disarm();
        ck_assert(!plan == (status != CLDF_OK));
        cldf_plan_destroy(plan);
        ck_assert_int_eq(shim_count().handles, before.handles);
        ck_assert_int_eq(shim_count().host_blocks, before.host_blocks);
    }
    ck_assert_int_gt(failures, 0);
    close_layer(&l);
}
END_TEST

static void *run_rounds(void *user)
{
    layer *l = user;
    cldf_status status = CLDF_OK;
    for (int round = 0; round < ROUNDS && status == CLDF_OK; round++)
        status = run_layer(l);
    return status == CLDF_OK && clFinish(l->call.launch.queue) == CL_SUCCESS ? l : NULL;
}

/* The seed draws the weights too, so the threads differ in their offsets. */
START_TEST(threads_share_a_plan)
{
    static const char *const settings[THREADS] = {"", "offsets=zero", "offsets=spread",
                                                  "offsets=pile"};
    layer layers[THREADS];
    pthread_t threads[THREADS];
    open_layer(&layers[0], settings[0]);
    for (int i = 1; i < THREADS; i++) {
        open_operands(&layers[i], settings[i]);
        layers[i].plan = layers[0].plan;
    }
    for (int i = 0; i < THREADS; i++) {
        layers[i].call.launch.queue = new_queue(false);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_rounds, &layers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *finished;
        pthread_join(threads[i], &finished);
        ck_assert_ptr_nonnull(finished);
    }
    cldf_plan_destroy(layers[0].plan);
    for (int i = 0; i < THREADS; i++) {
        staged_assert(&layers[i].call, VERIFY_FORWARD_CALL);
        clReleaseCommandQueue(layers[i].call.launch.queue);
        staged_close(&layers[i].call);
    }
}
END_TEST

const char *add_plans(TCase *tests)
{
    tcase_add_test(tests, a_plan_from_shapes_alone_runs_on_any_memory);
    tcase_add_loop_test(tests, packed_weights_are_read_once, 0, 6);
    tcase_add_test(tests, a_plan_runs_on_host_memory);
    tcase_add_test(tests, a_run_takes_the_workspace_and_allocates_nothing);
    tcase_add_test(tests, a_run_that_does_not_fit_is_refused_by_name);
    tcase_add_test(tests, a_plan_made_with_a_shifted_tensor_takes_any_such_shift);
    tcase_add_test(tests, asking_for_a_plan_wrongly_is_refused);
    tcase_add_test(tests, a_failure_while_planning_leaks_nothing);
    tcase_add_test(tests, threads_share_a_plan);
    return NULL;
}

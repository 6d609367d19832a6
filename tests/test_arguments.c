/* Bad input gets a status and a message with the argument and its value, and nothing is enqueued
 * or allocated. */
#include "fixture.h"
#include "shim.h"
#include "suites.h"
#include "verify/geometry.h"

#include <math.h>
#include <string.h>

static staged call;
static shim_counts at_start;

static void begin(int op, const char *changes)
{
    staged_open(&call, case_of("%s %s", plain_cases[op], changes));
    at_start = shim_count();
}

static void end_untouched(void)
{
    ck_assert_int_eq(shim_count().commands, at_start.commands);
    ck_assert_int_eq(shim_count().buffers_created, at_start.buffers_created);
    staged_assert(&call, VERIFY_NO_CALL);
    staged_close(&call);
}

#define INVALID(direction, ...)                                                                    \
    ASSERT_REFUSED(staged_call(&call, shared.ctx, direction), CLDF_ERROR_INVALID, __VA_ARGS__)

/* Changes one field, expects a refusal, and puts the field back. */
#define INVALID_WITH(field, value, direction, ...)                                                 \
    do {                                                                                           \
        const __typeof__(field) saved = (field);                                                   \
        (field) = (value);                                                                         \
        INVALID(direction, __VA_ARGS__);                                                           \
        (field) = saved;                                                                           \
    } while (0)

static void spoil_view(int slot)
{
    const bool backward = slot == VERIFY_GRAD_OUTPUT || slot == VERIFY_GIVEN_INDICES;
    const cldf_direction way = backward ? CLDF_BACKWARD : verify_slot_direction(slot);
    const char *name = verify_slot_name(&call.problem, slot);
    /* Messages may call a gradient by its field, such as grads.input. */
    name += slot >= VERIFY_GRAD_INPUT ? strlen("grad_") : 0;
    cldf_tensor *view = &call.stage.tensors[slot];
    const size_t size = (size_t)call.stage.size;
    INVALID_WITH(view->dtype, 99, way, name, "99");
    INVALID_WITH(view->rank, 9, way, name, "9");
    INVALID_WITH(view->rank, 0, way, name);
    INVALID_WITH(view->flags, 0x81, way, name, "0x81");
    INVALID_WITH(view->reserved, 1, way, name, "reserved");
    INVALID_WITH(view->extension, view, way, name, "extension");
    INVALID_WITH(view->shape[0], -3, way, name, "-3");
    INVALID_WITH(view->shape[0], INT64_MAX, way, name, "too large");
    INVALID_WITH(view->strides[0], INT64_MIN, way, name, "strides");
    INVALID_WITH(view->strides[0], -(int64_t)size, way, name, "before its buffer");
    INVALID_WITH(view->memory.buffer, NULL, way, name, "NULL");
    INVALID_WITH(view->memory.kind, 7, way, name, "7");
    INVALID_WITH(view->memory.offset, 1001, way, name, "1001");
    INVALID_WITH(view->memory.offset, size - 8, way, name, "buffer has");
    INVALID_WITH(view->memory.offset, SIZE_MAX - 7, way, name, "buffer has");
    INVALID_WITH(view->memory.size, 12, way, name, "12");
    if (slot == VERIFY_INPUT)
        return;
    INVALID_WITH(view->dtype, CLDF_BF16, way, name, "bf16");
    if (!verify_slot_is_result(slot))
        return;
    INVALID_WITH(view->shape[0], 71, way, "(71");
    INVALID_WITH(view->strides[0], 0, way, name, "overlaps itself");
    const int read = way == CLDF_FORWARD ? VERIFY_INPUT : VERIFY_GRAD_OUTPUT;
    INVALID_WITH(view->memory.offset, call.stage.tensors[read].memory.offset, way, name,
                 "overlaps");
}

START_TEST(every_field_of_every_tensor)
{
    begin(_i, "");
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (call.stage.arguments[slot])
            spoil_view(slot);
    INVALID_WITH(call.stage.arguments[VERIFY_INPUT], NULL, CLDF_FORWARD, "NULL");
    INVALID_WITH(call.stage.arguments[VERIFY_OUTPUT], NULL, CLDF_FORWARD, "output is NULL");
    INVALID_WITH(call.stage.arguments[VERIFY_GRAD_OUTPUT], NULL, CLDF_BACKWARD, "grad_output");
    end_untouched();
}
END_TEST

START_TEST(the_launch)
{
    begin(_i, "");
    ASSERT_REFUSED(staged_call(&call, NULL, CLDF_FORWARD), CLDF_ERROR_INVALID, "ctx");
    ASSERT_REFUSED(verify_stage_call(&call.stage, shared.ctx, CLDF_BACKWARD, NULL),
                   CLDF_ERROR_INVALID, "launch");
    INVALID_WITH(call.launch.struct_size, 0, CLDF_FORWARD, "launch.struct_size");
    INVALID_WITH(call.launch.flags, 0x40, CLDF_FORWARD, "launch.flags", "0x40");
    INVALID_WITH(call.launch.queue, NULL, CLDF_FORWARD, "launch.queue");
    INVALID_WITH(call.launch.wait_count, 2, CLDF_FORWARD, "launch.wait");
    INVALID_WITH(call.report.struct_size, 4, CLDF_FORWARD, "report.struct_size");
    call.launch.wait = (cl_event[]){NULL};
    INVALID_WITH(call.launch.wait_count, 1, CLDF_FORWARD, "launch.wait[0]");
    end_untouched();
}
END_TEST

START_TEST(the_window)
{
    begin(_i, "");
    verify_case *test = &call.problem.test;
    INVALID_WITH(test->stride[1], -2, CLDF_FORWARD, "stride[1]", "-2");
    INVALID_WITH(test->dilation[0], -1, CLDF_BACKWARD, "dilation[0]", "-1");
    INVALID_WITH(test->pad[0], -4, CLDF_FORWARD, "pad_begin[0]", "-4");
    INVALID_WITH(test->pad_end[1], INT32_MAX, CLDF_FORWARD, "pad_end[1]", "limit");
    INVALID_WITH(test->dilation[0], 1 << 29, CLDF_FORWARD, "limit");
    INVALID_WITH(test->dilation[0], 50, CLDF_FORWARD, "smaller than the kernel");
    INVALID_WITH(call.problem.axes, 3, CLDF_FORWARD, "[2]");
    end_untouched();
}
END_TEST

START_TEST(convolution_shapes)
{
    begin(CLDF_OP_DEFORM_CONV, "c=12 k=6");
    cldf_tensor *t = call.stage.tensors;
    INVALID_WITH(t[VERIFY_WEIGHT].shape[1], 5, CLDF_FORWARD, "weight", "5", "12");
    INVALID_WITH(t[VERIFY_WEIGHT].shape[1], 3, CLDF_FORWARD, "weight", "6", "4");
    INVALID_WITH(t[VERIFY_WEIGHT].shape[1], 0, CLDF_FORWARD, "weight", "0");
    INVALID_WITH(t[VERIFY_WEIGHT].shape[2], 0, CLDF_FORWARD, "0");
    INVALID_WITH(t[VERIFY_OFFSET].shape[1], 90, CLDF_FORWARD, "offset", "5", "12");
    INVALID_WITH(t[VERIFY_OFFSET].shape[1], 0, CLDF_FORWARD, "offset", "0");
    INVALID_WITH(t[VERIFY_OFFSET].shape[0], 1, CLDF_FORWARD, "offset", "(2, 18, 9, 11)");
    INVALID_WITH(t[VERIFY_MASK].shape[1], 18, CLDF_FORWARD, "mask", "(2, 9, 9, 11)");
    INVALID_WITH(t[VERIFY_BIAS].shape[0], 5, CLDF_FORWARD, "bias", "(5)", "(6)");
    INVALID_WITH(t[VERIFY_GRAD_OUTPUT].shape[3], 10, CLDF_BACKWARD, "grad_output", "(2, 6, 9, 11)");
    INVALID_WITH(t[VERIFY_INPUT].dtype, CLDF_I32, CLDF_FORWARD, "input", "i32");
    INVALID_WITH(call.stage.arguments[VERIFY_MASK], NULL, CLDF_BACKWARD, "mask");
    INVALID_WITH(call.stage.arguments[VERIFY_OFFSET], NULL, CLDF_FORWARD, "offset");
    end_untouched();
}
END_TEST

START_TEST(the_residual)
{
    begin(CLDF_OP_DEFORM_CONV, "c=12 k=6 residual=1");
    cldf_tensor *t = call.stage.tensors;
    spoil_view(VERIFY_RESIDUAL);
    INVALID_WITH(t[VERIFY_RESIDUAL].shape[1], 1, CLDF_FORWARD, "residual", "(2, 1, 9, 11)",
                 "(2, 6, 9, 11)");
    INVALID_WITH(t[VERIFY_RESIDUAL].memory, t[VERIFY_OUTPUT].memory, CLDF_FORWARD, "output",
                 "overlaps residual");
    INVALID(CLDF_BACKWARD, "op.residual", "only the forward");
    end_untouched();
}
END_TEST

START_TEST(the_activation_and_the_sigmoid)
{
    begin(CLDF_OP_DEFORM_CONV, "");
    verify_case *test = &call.problem.test;
    INVALID_WITH(test->activation, 5, CLDF_FORWARD, "op.activation is 5");
    INVALID_WITH(test->activation, CLDF_ACTIVATION_RELU, CLDF_BACKWARD, "op.activation",
                 "only the forward");
    INVALID_WITH(test->sigmoid_mask, 1, CLDF_BACKWARD, "SIGMOID_MASK", "only the forward");
    INVALID_WITH(test->clamp_low, -1, CLDF_BACKWARD, "op.clamp_low is -1");
    test->activation = CLDF_ACTIVATION_RELU;
    INVALID_WITH(test->clamp_high, 6, CLDF_FORWARD, "op.clamp_high is 6", "ACTIVATION_CLAMP");
    INVALID_WITH(test->negative_slope, NAN, CLDF_FORWARD, "op.negative_slope", "LEAKY_RELU");
    test->activation = CLDF_ACTIVATION_CLAMP;
    INVALID_WITH(test->clamp_low, 0.5, CLDF_FORWARD, "op.clamp_low is 0.5", "op.clamp_high");
    INVALID_WITH(test->clamp_low, NAN, CLDF_FORWARD, "op.clamp_low is NaN");
    INVALID_WITH(test->clamp_high, NAN, CLDF_FORWARD, "op.clamp_high is NaN");
    INVALID_WITH(test->negative_slope, 0.1, CLDF_FORWARD, "op.negative_slope is 0.1");
    test->activation = CLDF_ACTIVATION_LEAKY_RELU;
    INVALID_WITH(test->negative_slope, NAN, CLDF_FORWARD, "op.negative_slope is NaN");
    INVALID_WITH(test->negative_slope, 1e39, CLDF_FORWARD, "op.negative_slope is 1e+39", "f32");
    test->sigmoid_mask = 1;
    INVALID_WITH(call.stage.arguments[VERIFY_MASK], NULL, CLDF_FORWARD, "SIGMOID_MASK",
                 "mask is NULL");
    ASSERT_REFUSED(
        cldf_deform_conv_shape(&CLDF_INIT(cldf_deform_conv, .reserved = 7), &(cldf_tensor){0}),
        CLDF_ERROR_INVALID, "op.reserved is 7");
    end_untouched();
}
END_TEST

/* Only beside 16-bit data, and never the weight, the residual or the input's gradient. */
START_TEST(where_f32_is_refused)
{
    static const struct {
        const char *changes, *name;
        int slot;
    } refused[] = {{"dtype=f64", "bias", VERIFY_BIAS},
                   {"dtype=f64", "grads.weight", VERIFY_GRAD_WEIGHT},
                   {"dtype=f64", "grads.bias", VERIFY_GRAD_BIAS},
                   {"dtype=f16", "weight", VERIFY_WEIGHT},
                   {"dtype=f16", "grads.input", VERIFY_GRAD_INPUT},
                   {"dtype=f16 residual=1", "residual", VERIFY_RESIDUAL}};
    for (size_t i = 0; i < CLDF_COUNT(refused); i++) {
        const int slot = refused[i].slot;
        begin(CLDF_OP_DEFORM_CONV, refused[i].changes);
        INVALID_WITH(call.stage.tensors[slot].dtype, CLDF_F32, verify_slot_direction(slot),
                     refused[i].name, "has type f32");
        end_untouched();
    }
}
END_TEST

START_TEST(pooling_shapes)
{
    begin(CLDF_OP_MAX_POOL, "");
    INVALID_WITH(call.problem.test.kernel[1], 0, CLDF_FORWARD, "kernel", "0");
    INVALID_WITH(call.stage.tensors[VERIFY_INDICES].dtype, CLDF_U8, CLDF_FORWARD, "255", "456");
    INVALID_WITH(call.stage.arguments[VERIFY_GIVEN_INDICES], NULL, CLDF_BACKWARD, "indices");
    end_untouched();
}
END_TEST

START_TEST(dcn_shapes)
{
    begin(CLDF_OP_DCN, "kernel=2x3");
    verify_case *test = &call.problem.test;
    INVALID_WITH(test->groups, 5, CLDF_FORWARD, "groups", "5", "32");
    INVALID_WITH(test->groups, -1, CLDF_FORWARD, "groups", "-1");
    INVALID_WITH(test->remove_center, 1, CLDF_FORWARD, "odd");
    INVALID_WITH(test->packed, 1, CLDF_FORWARD, "mask");
    INVALID_WITH(call.stage.tensors[VERIFY_OFFSET].shape[3], 23, CLDF_FORWARD, "offset", "23",
                 "24");
    INVALID_WITH(call.stage.arguments[VERIFY_MASK], NULL, CLDF_FORWARD, "mask");
    end_untouched();
}
END_TEST

START_TEST(attention_options)
{
    begin(CLDF_OP_DEFORM_ATTN, "points=3,6,1 references=4");
    cldf_tensor *t = call.stage.tensors;
    INVALID_WITH(call.problem.test.points[0], 4, CLDF_FORWARD, "level_points", "11", "10");
    INVALID_WITH(call.problem.test.points[2], 0, CLDF_FORWARD, "level_points[2]", "0");
    INVALID_WITH(call.problem.test.points[1], 0, CLDF_FORWARD, "locations", "levels, points");
    INVALID_WITH(t[VERIFY_WEIGHT].shape[3], 3, CLDF_FORWARD, "references", "(2, 37, 3, 3)");
    INVALID_WITH(t[VERIFY_WEIGHT].shape[2], 1, CLDF_FORWARD, "references", "(2, 37, 3, 2 or 4)");
    INVALID_WITH(t[VERIFY_WEIGHT].dtype, CLDF_F16, CLDF_FORWARD, "references");
    INVALID_WITH(call.stage.arguments[VERIFY_WEIGHT], NULL, CLDF_BACKWARD, "grads.references");
    end_untouched();
}
END_TEST

START_TEST(attention_shapes)
{
    begin(CLDF_OP_DEFORM_ATTN, "");
    cldf_tensor *t = call.stage.tensors;
    INVALID_WITH(call.problem.test.levels[0], 8, CLDF_FORWARD, "level", "94", "85");
    INVALID_WITH(call.problem.test.levels[4], 0, CLDF_FORWARD, "level");
    INVALID_WITH(t[VERIFY_OFFSET].shape[5], 3, CLDF_FORWARD, "locations", "3");
    INVALID_WITH(t[VERIFY_MASK].shape[4], 3, CLDF_FORWARD, "weights", "(2, 37, 2, 3, 4)");
    const cldf_deform_attn op =
        CLDF_INIT(cldf_deform_attn, .value = &t[VERIFY_INPUT], .locations = &t[VERIFY_OFFSET],
                  .weights = &t[VERIFY_MASK], .level_count = 3,
                  .level_shapes = call.problem.test.levels, .level_starts = (int64_t[]){0, 62, 83});
    ASSERT_REFUSED(cldf_deform_attn_forward(shared.ctx, &op, &t[VERIFY_OUTPUT], &call.launch),
                   CLDF_ERROR_INVALID, "level_starts", "62", "63");
    end_untouched();
}
END_TEST

START_TEST(objects_of_another_context)
{
    verify_session other;
    verify_stage foreign;
    ASSERT_OK(verify_session_open(NULL, NULL, 0, &other));
    begin(CLDF_OP_MAX_POOL, "");
    ASSERT_OK(verify_stage_create(&other, &call.problem, &foreign));
    at_start = shim_count();
    INVALID_WITH(call.launch.queue, other.queue, CLDF_FORWARD, "launch.queue", "another");
    INVALID_WITH(call.stage.arguments[VERIFY_INPUT], foreign.arguments[VERIFY_INPUT], CLDF_FORWARD,
                 "input", "another");
    verify_stage_free(&foreign);
    verify_session_close(&other);
    end_untouched();
}
END_TEST

START_TEST(f64_on_a_device_without_it)
{
    begin(_i, "dtype=f64");
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    ctx->device.fp64 = false;
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_UNSUPPORTED, "f64",
                   ctx->device.name);
    cldf_context_destroy(ctx);
    end_untouched();
}
END_TEST

/* A program built against a later header passes longer structs. */
START_TEST(a_longer_struct_is_accepted_if_its_tail_is_zero)
{
    begin(CLDF_OP_MAX_POOL, "indices=none");
    struct {
        cldf_max_pool known;
        uint64_t future;
    } op = {{.struct_size = sizeof op,
             .window = verify_geometry_window(&call.problem),
             .kernel = {3, 3},
             .input = &call.stage.tensors[VERIFY_INPUT]},
            1};
    struct {
        cldf_report known;
        uint64_t future;
    } report = {{.struct_size = sizeof report}, 42};
    struct {
        cldf_launch known;
        uint64_t future;
    } launch = {{.struct_size = sizeof launch, .queue = shared.queue, .report = &report.known}, 1};
    const cldf_tensor *output = &call.stage.tensors[VERIFY_OUTPUT];
    ASSERT_REFUSED(cldf_max_pool_forward(shared.ctx, &op.known, output, &launch.known),
                   CLDF_ERROR_UNSUPPORTED, "op", "this version");
    op.future = 0;
    ASSERT_REFUSED(cldf_max_pool_forward(shared.ctx, &op.known, output, &launch.known),
                   CLDF_ERROR_UNSUPPORTED, "launch", "this version");
    launch.future = 0;
    ASSERT_OK(cldf_max_pool_forward(shared.ctx, &op.known, output, &launch.known));
    ck_assert_uint_eq(report.future, 42);
    staged_assert(&call, VERIFY_FORWARD_CALL);
    staged_close(&call);
}
END_TEST

START_TEST(creating_a_context)
{
    cldf_context *ctx;
    ASSERT_REFUSED(cldf_context_create(NULL, shared.device, NULL, &ctx), CLDF_ERROR_INVALID,
                   "context");
    ASSERT_REFUSED(cldf_context_create(shared.context, NULL, NULL, &ctx), CLDF_ERROR_INVALID,
                   "device");
    cldf_context_params params = CLDF_INIT(cldf_context_params, .log_level = 3);
    ASSERT_REFUSED(cldf_context_create(shared.context, shared.device, &params, &ctx),
                   CLDF_ERROR_INVALID, "log_level", "3");
    params.struct_size = 0;
    ASSERT_REFUSED(cldf_context_create(shared.context, shared.device, &params, &ctx),
                   CLDF_ERROR_INVALID, "struct_size");
    ck_assert_ptr_null(ctx);
    cldf_context_destroy(NULL);
}
END_TEST

const char *add_arguments(TCase *tests)
{
    tcase_add_loop_test(tests, every_field_of_every_tensor, 0, VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, the_launch, 0, VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, the_window, 0, CLDF_OP_DCN + 1);
    tcase_add_test(tests, convolution_shapes);
    tcase_add_test(tests, the_residual);
    tcase_add_test(tests, the_activation_and_the_sigmoid);
    tcase_add_test(tests, where_f32_is_refused);
    tcase_add_test(tests, pooling_shapes);
    tcase_add_test(tests, dcn_shapes);
    tcase_add_test(tests, attention_shapes);
    tcase_add_test(tests, attention_options);
    tcase_add_test(tests, objects_of_another_context);
    tcase_add_loop_test(tests, f64_on_a_device_without_it, 0, VERIFY_OP_COUNT);
    tcase_add_test(tests, a_longer_struct_is_accepted_if_its_tail_is_zero);
    tcase_add_test(tests, creating_a_context);
    return NULL;
}

/* Eight threads on one new context get the bits that a single thread gets. */
#include "backend/opencl/error.h"
#include "fixture.h"
#include "suites.h"
#include "verify/allocate.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8, ROUNDS = 10 };
enum queues { ONE_QUEUE, OWN_QUEUES, ONE_OUT_OF_ORDER_QUEUE, QUEUE_KINDS };

/* Check's assertions belong to the main thread, so a worker leaves its fault in `verdict`. */
typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    cldf_context *ctx;
    staged call;
    char *alone; /* The image after a single-threaded run; NULL where the bits may vary. */
    verify_verdict verdict;
} worker;

static cldf_status run_round(staged *call, cldf_context *ctx)
{
    cldf_launch launch = call->launch;
    cl_event done[2];
    CLDF_TRY(verify_stage_reset(&call->stage, launch.queue));
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        launch.done = &done[direction];
        CLDF_TRY(verify_stage_call(&call->stage, ctx, direction, &launch));
    }
    const cl_int code = clWaitForEvents(2, done);
    clReleaseEvent(done[0]);
    clReleaseEvent(done[1]);
    CLDF_TRY(cldf_opencl_check(code, "clWaitForEvents"));
    return verify_stage_fetch(&call->stage, launch.queue);
}

static void *work(void *user)
{
    worker *self = user;
    const verify_stage *stage = &self->call.stage;
    pthread_barrier_wait(self->start);
    for (int round = 0; round < ROUNDS && self->verdict.outcome == VERIFY_PASSED; round++) {
        if (run_round(&self->call, self->ctx) != CLDF_OK)
            verify_fault(&self->verdict, "%s", cldf_last_error());
        else if (!self->alone)
            verify_stage_check(stage, VERIFY_BOTH_CALLS, &self->verdict);
        else if (memcmp(self->alone, stage->fetched, (size_t)stage->size) != 0)
            verify_fault(&self->verdict, "round %d differs from the single-threaded run", round);
        if (round == ROUNDS / 2)
            cldf_context_trim(self->ctx);
    }
    return NULL;
}

/* Two threads share the programs of each case. The last two run on CLBlast and atomics. */
static void set_up(worker *self, int number)
{
    static const int ops[THREADS / 2] = {CLDF_OP_DEFORM_CONV, CLDF_OP_MAX_POOL, CLDF_OP_DEFORM_ATTN,
                                         CLDF_OP_DEFORM_CONV};
    const bool exact = number < THREADS - 2;
    staged_open(&self->call, case_of("%s seed=%d n=%d deterministic=%d",
                                     plain_cases[ops[number / 2]], number, 1 + number % 2, exact));
    if (!exact) {
        self->call.launch.path = "portable";
        return;
    }
    ASSERT_OK(run_round(&self->call, shared.ctx));
    staged_assert(&self->call, VERIFY_BOTH_CALLS);
    self->alone = verify_allocate(self->call.stage.size, 1);
    memcpy(self->alone, self->call.stage.fetched, (size_t)self->call.stage.size);
}

START_TEST(threads_share_a_context)
{
    static worker workers[THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    cl_command_queue common = new_queue(_i == ONE_OUT_OF_ORDER_QUEUE);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start, .ctx = ctx};
        set_up(&workers[i], i);
        workers[i].call.launch.queue = _i == OWN_QUEUES ? new_queue(false) : common;
    }
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        ck_assert_msg(workers[i].verdict.outcome == VERIFY_PASSED, "thread %d:\n%s", i,
                      workers[i].verdict.message);
        if (_i == OWN_QUEUES)
            clReleaseCommandQueue(workers[i].call.launch.queue);
        staged_close(&workers[i].call);
        free(workers[i].alone);
    }
    clReleaseCommandQueue(common);
    cldf_context_destroy(ctx);
    pthread_barrier_destroy(&start);
}
END_TEST

static void *fail_differently(void *unused)
{
    cldf_max_pool_shape(NULL, NULL);
    return unused;
}

START_TEST(each_thread_has_its_own_message)
{
    const cldf_status status = cldf_context_create(NULL, NULL, NULL, NULL);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, fail_differently, NULL), 0);
    pthread_join(thread, NULL);
    ASSERT_REFUSED(status, CLDF_ERROR_INVALID, "out is NULL");
}
END_TEST

const char *add_threads(TCase *tests)
{
    tcase_add_loop_test(tests, threads_share_a_context, 0, QUEUE_KINDS);
    tcase_add_test(tests, each_thread_has_its_own_message);
    return NULL;
}

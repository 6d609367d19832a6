#include "verify/sweep.h"

#include "base/arith.h"
#include "verify/allocate.h"
#include "verify/runner.h"
#include "verify/workers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* The cases that share most of their programs on one path. One worker runs them all, so that few
 * programs are compiled twice. */
typedef struct batch {
    const verify_case *first;
    verify_tally *tally;
    int64_t count;
} batch;

typedef struct note {
    enum { IDLE, OPENED, NOT_OPENED, STARTED, FINISHED } kind;
    int worker, batch;
    int64_t item;
    verify_verdict verdict; /* Its message also carries the device's name, or why there is none. */
} note;
_Static_assert(sizeof(note) <= VERIFY_MAX_NOTE_BYTES, "a note must fit one pipe write");

typedef struct sweeper {
    verify_sweep *sweep;
    batch batches[VERIFY_MAX_TASKS];
    int batch_count;
    note latest[VERIFY_MAX_WORKERS];
} sweeper;

static bool share_programs(const verify_case *a, const verify_case *b)
{
    const bool a_narrow = a->channels < 32 * a->groups, b_narrow = b->channels < 32 * b->groups;
    return a->op == b->op && a->dtype == b->dtype && verify_case_axes(a) == verify_case_axes(b) &&
           a_narrow == b_narrow;
}

static void choose_paths(verify_sweep *sweep, int32_t op)
{
    verify_tally *next = sweep->tallies[op];
    if (sweep->path && strcmp(sweep->path, "neutral") == 0)
        next->path = sweep->path;
    for (size_t i = 0; i < VERIFY_MAX_PATHS && cldf_path_name(op, i); i++)
        if (!sweep->path || strcmp(sweep->path, cldf_path_name(op, i)) == 0)
            next++->path = cldf_path_name(op, i);
}

static void plan_run(sweeper *state, const verify_case *test, verify_tally *tally)
{
    batch *found = state->batches, *end = state->batches + state->batch_count;
    while (found < end && !(found->tally == tally && share_programs(found->first, test)))
        found++;
    if (found == end)
        state->batches[state->batch_count++] = (batch){test, tally, 0};
    found->count++;
    state->sweep->planned++;
}

static int largest_first(const void *a, const void *b)
{
    return (int)(((const batch *)b)->count - ((const batch *)a)->count);
}

static void plan(sweeper *state)
{
    verify_sweep *sweep = state->sweep;
    for (int32_t op = 0; op < VERIFY_OP_COUNT; op++)
        choose_paths(sweep, op);
    for (int64_t item = 0; item < sweep->cases->count; item++) {
        const verify_case *test = &sweep->cases->items[item];
        for (int i = 0; i < VERIFY_MAX_PATHS && sweep->tallies[test->op][i].path; i++)
            plan_run(state, test, &sweep->tallies[test->op][i]);
    }
    qsort(state->batches, (size_t)state->batch_count, sizeof(batch), largest_first);
}

static void run_batch(const sweeper *state, verify_session *session, verify_worker *worker,
                      note *news)
{
    const batch *work = &state->batches[news->batch];
    const verify_case_list *cases = state->sweep->cases;
    for (news->item = 0; news->item < cases->count; news->item++) {
        if (!share_programs(work->first, &cases->items[news->item]))
            continue;
        news->kind = STARTED;
        verify_worker_send(worker, news);
        verify_run_case(session, &cases->items[news->item], work->tally->path, &news->verdict);
        news->kind = FINISHED;
        verify_worker_send(worker, news);
    }
}

/* A device may admit only so many processes. The others then do this one's share. */
static void work(void *user, verify_worker *worker)
{
    const sweeper *state = user;
    verify_session session;
    const bool opened = verify_session_open(state->sweep->device, state->sweep->params,
                                            state->sweep->profile, &session) == CLDF_OK;
    note news = {.kind = opened ? OPENED : NOT_OPENED, .worker = verify_worker_number(worker)};
    snprintf(news.verdict.message, sizeof news.verdict.message, "%s",
             opened ? session.ctx->device.name : cldf_last_error());
    verify_worker_send(worker, &news);
    while (opened && verify_worker_take(worker, &news.batch))
        run_batch(state, &session, worker, &news);
    verify_session_close(&session);
}

static void count_outcome(const sweeper *state, const note *news)
{
    verify_sweep *sweep = state->sweep;
    verify_tally *tally = state->batches[news->batch].tally;
    const verify_verdict *verdict = &news->verdict;
    tally->outcomes[verdict->outcome]++;
    sweep->finished++;
    if (verdict->outcome == VERIFY_PASSED && verdict->worst > tally->worst)
        tally->worst = verdict->worst;
    if (verdict->outcome == VERIFY_SKIPPED)
        snprintf(tally->skip_reason, sizeof tally->skip_reason, "%.255s", verdict->message);
    if (verdict->outcome == VERIFY_FAILED) {
        sweep->failed++;
        sweep->on_failure(&sweep->cases->items[news->item], tally->path, verdict->message);
    }
    sweep->on_progress(sweep);
}

static void receive(void *user, const void *received)
{
    sweeper *state = user;
    const note *news = received;
    state->latest[news->worker] = *news;
    if (news->kind == OPENED)
        snprintf(state->sweep->device_name, sizeof state->sweep->device_name, "%.127s",
                 news->verdict.message);
    if (news->kind == FINISHED)
        count_outcome(state, news);
}

static void lost(void *user, int worker, int status)
{
    sweeper *state = user;
    note *news = &state->latest[worker];
    if (news->kind == NOT_OPENED)
        return;
    news->verdict = (verify_verdict){0};
    if (WIFSIGNALED(status))
        verify_fault(&news->verdict, "a worker process died: %s", strsignal(WTERMSIG(status)));
    else
        verify_fault(&news->verdict, "a worker process left with status %d", WEXITSTATUS(status));
    if (news->kind == STARTED) {
        count_outcome(state, news);
    } else {
        state->sweep->failed++;
        state->sweep->on_failure(NULL, NULL, news->verdict.message);
    }
}

cldf_status verify_sweep_run(verify_sweep *sweep)
{
    sweeper *state = verify_allocate(1, sizeof *state);
    state->sweep = sweep;
    plan(state);
    const verify_crew crew = {.worker_count = (int)cldf_clamp(sweep->jobs, 1, state->batch_count),
                              .task_count = state->batch_count,
                              .note_size = sizeof(note),
                              .user = state,
                              .work = work,
                              .receive = receive,
                              .lost = lost};
    cldf_status status = verify_crew_run(&crew);
    if (status == CLDF_OK && !sweep->device_name[0] && state->latest[0].kind == NOT_OPENED)
        status = cldf_fail(CLDF_ERROR_NO_DEVICE, "%s", state->latest[0].verdict.message);
    free(state);
    return status;
}

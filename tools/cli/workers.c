/* A worker is this program again. It sends a verdict on opening the device, and then one for each
 * request. In the parent, a thread attends to each. */
#include "workers.h"

#include "base/arith.h"
#include "system/system.h"
#include "verify/allocate.h"
#include "verify/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct request {
    verify_case test;
    char path[64];
    cldf_setting setting;
    bool only_build, dismissed;
} request;

#define SEND(peer, item) system_send(peer, item, sizeof *(item))
#define RECEIVE(peer, item) system_receive(peer, item, sizeof *(item))

enum { MAX_WORKERS = SYSTEM_MAX_THREADS };

struct crew crew;
static void (*report)(const task *done, const verify_verdict *verdict); /* NULL: only build. */

/* ---- In a worker ---- */

/* The checks are there to show a driver's faults, which the self-test would turn into refusals. */
static verify_verdict open_device(void)
{
    verify_verdict verdict = {0};
    if (session_open(true) == CLDF_OK) {
        session.ctx->self_test = NULL;
        snprintf(verdict.message, sizeof verdict.message, "%s", session.ctx->device.name);
    } else {
        verdict.outcome = VERIFY_FAILED;
        snprintf(verdict.message, sizeof verdict.message, "%s", cldf_last_error());
    }
    return verdict;
}

static verify_verdict serve(request asked)
{
    const char *path = *asked.path ? asked.path : NULL;
    verify_verdict verdict = {0};
    verify_problem problem;
    verify_trial trial;
    if (!asked.only_build) {
        verify_run_case(&session, &asked.test, path, &verdict);
    } else if (verify_problem_describe(&asked.test, &problem) == CLDF_OK) {
        verify_trial_begin(&trial, &session, &problem, path);
        if (*asked.setting.name)
            trial.ctx.tuning = (cldf_tuning){.settings = &asked.setting, .count = 1};
        verify_trial_prepare(&trial, CLDF_FORWARD);
        verify_trial_prepare(&trial, CLDF_BACKWARD);
    }
    return verdict;
}

void command_worker(void)
{
    system_peer parent;
    if (!system_join_parent(&parent))
        fail("a worker could not start: %s", strerror(errno));
    verify_verdict verdict = open_device();
    for (request asked; SEND(&parent, &verdict) && RECEIVE(&parent, &asked) && !asked.dismissed;)
        verdict = serve(asked);
}

/* ---- In the parent ---- */

typedef struct worker {
    system_peer peer;
    int64_t next, end; /* Its stretch of the tasks. */
    const task *busy;
} worker;

/* A thread holds it at all times but while it waits for its worker. */
static cldf_lock turn = CLDF_LOCK_INIT;
static worker hands[MAX_WORKERS];
static int hand_count;
static verify_verdict refusal = {.message = "no worker could open the device"};

static request request_of(const task *item)
{
    request asked = {.test = *item->test, .only_build = !report};
    snprintf(asked.path, sizeof asked.path, "%s", item->path ? item->path : "");
    if (item->knob) {
        snprintf(asked.setting.name, sizeof asked.setting.name, "%s", item->knob->name);
        asked.setting.choice = item->knob->choices[item->choice];
    }
    return asked;
}

static void start(worker *hand)
{
    option_words line = {.words = {"worker"}};
    options_repeat(WORKER, &line);
    if (!system_spawn(line.words, &hand->peer))
        fail("cannot start a worker: %s", strerror(errno));
    hand->busy = NULL;
}

/* A worker with nothing left takes the far half of the longest stretch. */
static void employ(worker *hand)
{
    worker *busiest = hand;
    for (worker *other = hands; hand->next == hand->end && other < hands + hand_count; other++)
        if (other->end - other->next > busiest->end - busiest->next)
            busiest = other;
    if (busiest != hand) {
        hand->end = busiest->end;
        hand->next = busiest->end = (busiest->next + busiest->end) / 2;
    }
    hand->busy = hand->next < hand->end ? &crew.tasks[hand->next++] : NULL;
}

static void finish_task(const task *done, verify_verdict verdict)
{
    crew.finished++;
    if (report)
        report(done, &verdict);
    else
        progress_show("Building kernels: %" PRId64 " of %" PRId64, crew.finished, crew.count);
}

static void take_verdict(worker *hand, const verify_verdict *verdict)
{
    if (hand->busy) {
        finish_task(hand->busy, *verdict);
    } else if (verdict->outcome == VERIFY_PASSED) {
        snprintf(crew.device_name, sizeof crew.device_name, "%.127s", verdict->message);
    } else {
        /* A device may admit only so many processes. The others then do this one's share. */
        refusal = *verdict;
        return;
    }
    employ(hand);
}

/* Until the worker has gone, dismissed or not. */
static void converse(worker *hand)
{
    cldf_lock_release(&turn);
    for (verify_verdict verdict; RECEIVE(&hand->peer, &verdict);) {
        cldf_lock_acquire(&turn);
        take_verdict(hand, &verdict);
        const request asked = hand->busy ? request_of(hand->busy) : (request){.dismissed = true};
        cldf_lock_release(&turn);
        SEND(&hand->peer, &asked);
    }
    cldf_lock_acquire(&turn);
}

static void bury(worker *hand)
{
    cldf_error_text how;
    const bool clean = system_reap(&hand->peer, &how);
    verify_verdict verdict = {0};
    verify_fault(&verdict, "a worker process died: %s", how.text);
    if (hand->busy) {
        finish_task(hand->busy, verdict);
    } else if (!clean) {
        crew.lost++;
        say("while it opened or closed the device,\n%s", verdict.message);
    }
}

/* A worker that dies at a task has a successor. */
static void attend(int number)
{
    worker *hand = &hands[number];
    cldf_lock_acquire(&turn);
    do {
        start(hand);
        converse(hand);
        bury(hand);
    } while (hand->busy);
    cldf_lock_release(&turn);
}

static void run_in_workers(void)
{
    hand_count = (int)cldf_min(crew.jobs, crew.count);
    for (int i = 0; i < hand_count; i++)
        hands[i] = (worker){.end = i == 0 ? crew.count : 0};
    if (!system_run_threads(hand_count, attend))
        fail("cannot start a thread for each worker: %s", strerror(errno));
}

void workers_configure(bool many)
{
    const int64_t cores = cldf_clamp(system_core_count(), 1, 8);
    crew.jobs = option_integer(&given.jobs, 0, MAX_WORKERS, many ? cores : 1);
}

void workers_add(task item)
{
    crew.tasks = verify_grow(crew.tasks, crew.count, sizeof item);
    crew.tasks[crew.count++] = item;
}

void workers_check(void (*on_done)(const task *done, const verify_verdict *verdict))
{
    report = on_done;
    if (crew.jobs) {
        run_in_workers();
        cldf_set_error("%s", refusal.message);
    } else if (open_device().outcome == VERIFY_PASSED) {
        memcpy(crew.device_name, session.ctx->device.name, sizeof crew.device_name);
        for (int64_t i = 0; i < crew.count; i++)
            finish_task(&crew.tasks[i], serve(request_of(&crew.tasks[i])));
    }
    if (crew.finished < crew.count)
        fail("%s", cldf_last_error());
}

void workers_build(void)
{
    if (crew.jobs > 1 && session_cache_dir())
        run_in_workers();
    crew.count = crew.finished = 0;
}

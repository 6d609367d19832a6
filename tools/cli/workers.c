/* A worker is this program again, with a socket as its standard input. It sends a verdict on
 * opening the device, and then one for each request. */
#include "workers.h"

#include "base/arith.h"
#include "verify/allocate.h"
#include "verify/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

typedef struct request {
    verify_case test;
    char path[64];
    cldf_setting setting;
    bool only_build;
} request;

#define SEND(socket, item) (send(socket, item, sizeof *(item), MSG_NOSIGNAL) == sizeof *(item))
#define RECEIVE(socket, item) (recv(socket, item, sizeof *(item), MSG_WAITALL) == sizeof *(item))

enum { MAX_WORKERS = 256 };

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

/* However the parent ends, its socket closes. A worker may be deep inside a driver by then. */
static void *leave_with_parent(void *unused)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) < 1)
        continue;
    _exit(EXIT_FAILURE);
    return unused;
}

void command_worker(void)
{
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, leave_with_parent, NULL) != 0)
        fail("a worker could not start a thread");
    verify_verdict verdict = open_device();
    for (request asked; SEND(STDIN_FILENO, &verdict) && RECEIVE(STDIN_FILENO, &asked);)
        verdict = serve(asked);
}

/* ---- In the parent ---- */

typedef struct worker {
    pid_t id;
    int socket;        /* -1 once it has left. */
    int64_t next, end; /* Its stretch of the tasks. */
    const task *busy;
} worker;

static worker hands[MAX_WORKERS];
static int hand_count;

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
    char *argv[MAX_OPTIONS] = {(char *)program_name, "worker"}, **next = argv + 2;
    char flags[MAX_OPTIONS][32];
    for (int i = 0; options[i].value; i++) {
        if (!(options[i].takers & WORKER) || !*options[i].value)
            continue;
        snprintf(*next++ = flags[i], sizeof flags[i], "--%.23s", options[i].name);
        if (options[i].placeholder)
            *next++ = (char *)*options[i].value;
    }
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 ||
        fcntl(ends[0], F_SETFD, FD_CLOEXEC) != 0 ||
        (errno = posix_spawn_file_actions_init(&actions)) ||
        (errno = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO)) ||
        (errno = posix_spawnp(&hand->id, program_name, &actions, NULL, argv, environ)))
        fail("cannot start %s as a worker: %s", program_name, strerror(errno));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    *hand = (worker){hand->id, ends[0], hand->next, hand->end, NULL};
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
    const request asked = hand->busy ? request_of(hand->busy) : (request){0};
    if (!hand->busy || !SEND(hand->socket, &asked))
        shutdown(hand->socket, SHUT_WR);
}

static void finish_task(const task *done, verify_verdict verdict)
{
    crew.finished++;
    if (report)
        report(done, &verdict);
    else
        progress_show("Building kernels: %" PRId64 " of %" PRId64, crew.finished, crew.count);
}

static void bury(worker *hand)
{
    int status = 0;
    waitpid(hand->id, &status, 0);
    close(hand->socket);
    hand->socket = -1;
    verify_verdict verdict = {0};
    verify_fault(&verdict, "a worker process died: %s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited early");
    if (hand->busy) {
        finish_task(hand->busy, verdict);
        start(hand);
    } else if (status) {
        crew.lost++;
        say("while it opened or closed the device,\n%s", verdict.message);
    }
}

/* A device may admit only so many processes. The others then do this one's share. */
static void attend(worker *hand)
{
    verify_verdict verdict;
    if (!RECEIVE(hand->socket, &verdict)) {
        bury(hand);
    } else if (hand->busy) {
        finish_task(hand->busy, verdict);
        employ(hand);
    } else if (verdict.outcome == VERIFY_PASSED) {
        snprintf(crew.device_name, sizeof crew.device_name, "%.127s", verdict.message);
        employ(hand);
    } else {
        cldf_set_error("%s", verdict.message);
        shutdown(hand->socket, SHUT_WR);
    }
}

static void run_in_workers(void)
{
    hand_count = (int)cldf_min(crew.jobs, crew.count);
    for (int i = 0; i < hand_count; i++) {
        hands[i] = (worker){.end = i == 0 ? crew.count : 0};
        start(&hands[i]);
    }
    for (int present = hand_count; present > 0;) {
        struct pollfd sockets[MAX_WORKERS];
        for (int i = 0; i < hand_count; i++)
            sockets[i] = (struct pollfd){.fd = hands[i].socket, .events = POLLIN};
        poll(sockets, (nfds_t)hand_count, -1);
        for (int i = 0; i < hand_count; i++) {
            if (sockets[i].revents) {
                attend(&hands[i]);
                present -= hands[i].socket < 0;
            }
        }
    }
}

void workers_configure(bool many)
{
    const int64_t cores = cldf_clamp(sysconf(_SC_NPROCESSORS_ONLN), 1, 8);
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
    cldf_set_error("no worker could open the device");
    if (crew.jobs) {
        run_in_workers();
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

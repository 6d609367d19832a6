/* A worker is this program again, with a socket as its standard input. It sends a verdict on
 * opening the device, and then one for each request. */
#include "workers.h"

#include "base/arith.h"
#include "verify/allocate.h"
#include "verify/runner.h"

#include <errno.h>
#include <fcntl.h>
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

/* ---- In a worker ---- */

/* The checks are there to show a driver's faults, which the self-test would turn into refusals. */
static cldf_status open_device(const session_options *given, verify_session *session)
{
    CLDF_TRY(session_open(given, true, session));
    session->ctx->self_test = NULL;
    return CLDF_OK;
}

static void serve(verify_session *session, request *asked, verify_verdict *verdict)
{
    const char *path = *asked->path ? asked->path : NULL;
    if (!asked->only_build) {
        verify_run_case(session, &asked->test, path, verdict);
        return;
    }
    cldf_tuning *tuning = &session->ctx->tuning;
    const cldf_tuning usual = *tuning;
    if (*asked->setting.name)
        *tuning = (cldf_tuning){.settings = &asked->setting, .count = 1};
    verify_build_case(session, &asked->test, path, verdict);
    *tuning = usual;
}

/* However the parent ends, its socket closes. A worker may be deep inside a driver by then. */
static void *leave_with_parent(void *unused)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) < 1)
        continue;
    _exit(EXIT_FAILURE);
    return unused;
}

int command_worker(int argc, char **argv)
{
    session_options given = {0};
    const usage about = {
        "worker", "Serves `check`, `bench` and `tune`.", "", {SESSION_OPTIONS(given)}};
    int exit_status = 0;
    pthread_t watcher;
    if (!options_parse(&about, argc, argv, &exit_status) ||
        pthread_create(&watcher, NULL, leave_with_parent, NULL) != 0)
        return EXIT_FAILURE;
    verify_session session;
    verify_verdict verdict = {.outcome = open_device(&given, &session) == CLDF_OK ? VERIFY_PASSED
                                                                                  : VERIFY_FAILED};
    snprintf(verdict.message, sizeof verdict.message, "%s",
             verdict.outcome == VERIFY_PASSED ? session.ctx->device.name : cldf_last_error());
    for (request asked; SEND(STDIN_FILENO, &verdict) && RECEIVE(STDIN_FILENO, &asked);)
        serve(&session, &asked, &verdict);
    verify_session_close(&session);
    return EXIT_SUCCESS;
}

/* ---- In the parent ---- */

typedef struct worker {
    pid_t id;
    int socket;        /* -1 once it has left. */
    int64_t next, end; /* Its stretch of the tasks. */
    const task *busy;
    bool opened;
} worker;

static request request_of(const crew *team, const task *item)
{
    request asked = {.test = *item->test, .only_build = team->only_build};
    snprintf(asked.path, sizeof asked.path, "%s", item->path ? item->path : "");
    if (item->knob) {
        snprintf(asked.setting.name, sizeof asked.setting.name, "%s", item->knob->name);
        asked.setting.choice = item->knob->choices[item->choice];
    }
    return asked;
}

static void start(const crew *team, worker *hand)
{
    session_options given = *team->options;
    const cli_option options[] = {SESSION_OPTIONS(given)};
    const char *argv[3 + 2 * CLDF_COUNT(options)] = {program_name, "worker"}, **next = argv + 2;
    for (size_t i = 0; i < CLDF_COUNT(options); i++) {
        if (*options[i].value)
            *next++ = options[i].name;
        if (*options[i].value && options[i].placeholder)
            *next++ = *options[i].value;
    }
    int ends[2] = {-1, -1};
    int code = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? 0 : errno;
    posix_spawn_file_actions_t actions;
    if (!code && !(code = posix_spawn_file_actions_init(&actions))) {
        fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
        code = posix_spawnp(&hand->id, program_name, &actions, NULL, (char **)argv, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    *hand = (worker){hand->id, code ? -1 : ends[0], hand->next, hand->end, NULL, false};
    if (code) {
        close(ends[0]);
        cldf_set_error("cannot start %s as a worker: %s", program_name, strerror(code));
    }
}

/* A worker with nothing left takes the far half of the longest stretch. */
static void employ(const crew *team, worker *hands, worker *hand)
{
    worker *busiest = hand;
    for (worker *other = hands; hand->next == hand->end && other < hands + team->jobs; other++)
        if (other->end - other->next > busiest->end - busiest->next)
            busiest = other;
    if (busiest != hand) {
        hand->end = busiest->end;
        hand->next = busiest->end = (busiest->next + busiest->end) / 2;
    }
    hand->busy = hand->next < hand->end ? &team->tasks[hand->next++] : NULL;
    const request asked = hand->busy ? request_of(team, hand->busy) : (request){0};
    if (!hand->busy || !SEND(hand->socket, &asked))
        shutdown(hand->socket, SHUT_WR);
}

static void finish_task(crew *team, const task *done, const verify_verdict *verdict)
{
    team->finished++;
    team->on_done(team, done, verdict);
}

/* Returns false if the worker died with no task to blame. */
static bool bury(crew *team, worker *hand)
{
    int status = 0;
    waitpid(hand->id, &status, 0);
    close(hand->socket);
    hand->socket = -1;
    if (WIFSIGNALED(status))
        cldf_set_error("a worker process died: %s", strsignal(WTERMSIG(status)));
    else if (status || hand->busy)
        cldf_set_error("a worker process left with status %d", WEXITSTATUS(status));
    if (!hand->busy)
        return status == 0;
    verify_verdict verdict = {0};
    verify_fault(&verdict, "%s", cldf_last_error());
    finish_task(team, hand->busy, &verdict);
    if (team->finished < team->count)
        start(team, hand);
    return true;
}

/* A device may admit only so many processes. The others then do this one's share. */
static bool attend(crew *team, worker *hands, worker *hand)
{
    verify_verdict verdict;
    if (!RECEIVE(hand->socket, &verdict))
        return bury(team, hand);
    if (hand->opened) {
        finish_task(team, hand->busy, &verdict);
    } else if (verdict.outcome == VERIFY_PASSED) {
        snprintf(team->device_name, sizeof team->device_name, "%.127s", verdict.message);
    } else {
        cldf_set_error("%s", verdict.message);
        shutdown(hand->socket, SHUT_WR);
        return true;
    }
    hand->opened = true;
    employ(team, hands, hand);
    return true;
}

static cldf_status run_in_workers(crew *team)
{
    worker hands[MAX_WORKERS] = {{.end = team->count}};
    struct pollfd sockets[MAX_WORKERS];
    bool sound = true;
    for (int i = 0; i < team->jobs; i++)
        start(team, &hands[i]);
    for (;;) {
        int present = 0;
        for (int i = 0; i < team->jobs; i++) {
            sockets[i] = (struct pollfd){.fd = hands[i].socket, .events = POLLIN};
            present += hands[i].socket >= 0;
        }
        if (!present)
            return sound && team->finished == team->count ? CLDF_OK : CLDF_ERROR_INVALID;
        poll(sockets, (nfds_t)team->jobs, -1);
        for (int i = 0; i < team->jobs; i++)
            sound &= !sockets[i].revents || attend(team, hands, &hands[i]);
    }
}

static cldf_status run_here(crew *team)
{
    verify_session session;
    const cldf_status status = open_device(team->options, &session);
    for (int64_t i = 0; status == CLDF_OK && i < team->count; i++) {
        memcpy(team->device_name, session.ctx->device.name, sizeof team->device_name);
        request asked = request_of(team, &team->tasks[i]);
        verify_verdict verdict;
        serve(&session, &asked, &verdict);
        finish_task(team, &team->tasks[i], &verdict);
    }
    verify_session_close(&session);
    return status;
}

int64_t workers_default_count(void)
{
    return cldf_clamp(sysconf(_SC_NPROCESSORS_ONLN), 1, 8);
}

void workers_add(crew *team, task item)
{
    team->tasks = verify_grow(team->tasks, team->count, sizeof item);
    team->tasks[team->count++] = item;
}

cldf_status workers_run(crew *team)
{
    team->jobs = cldf_min(team->jobs, team->count);
    const cldf_status status = team->jobs ? run_in_workers(team) : run_here(team);
    free(team->tasks);
    return status;
}

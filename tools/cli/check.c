/* cldeform check: every path that the device can run, against the reference. */
#include "operators/operator.h"
#include "workload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANDOM_CASES = 1000000, MOST_FAILURES_SHOWN = 40, MOST_TALLIES = 64 };

typedef struct tally {
    int64_t op;
    const char *path;
    int64_t passed, partial, failed, skipped;
    double worst; /* Among those that did not fail. */
    char engines[64], skip_reason[256];
} tally;

typedef struct check {
    workload_options given;
    const char *op, *quick, *random, *seed;
    workload work;
    choice_list ops;
    verify_case_list cases;
    tally tallies[MOST_TALLIES];
    int tally_count;
    int64_t failed;
} check;

/* ---- Choosing cases and paths ---- */

static bool admits(const choice_list *list, int64_t value)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == value)
            return true;
    return list->count == 0;
}

static bool wanted(const check *run, const verify_case *test)
{
    return admits(&run->ops, test->op) && admits(&run->work.dtypes, test->dtype);
}

/* Takes as many kinds as cases of each, so that compile time grows with the root of the count. */
static cldf_status list_random(check *run)
{
    enum { KINDS_PER_SEED = 1000000, MOST_MISSES = 10000 };
    verify_case_list *cases = &run->cases;
    int64_t count = 0, seed = 0;
    CLDF_TRY(option_integer("--random", run->random, 1, MOST_RANDOM_CASES, &count));
    CLDF_TRY(option_integer("--seed", run->seed, 0, INT32_MAX, &seed));
    const int64_t per_kind = (int64_t)sqrt((double)count), first = seed * KINDS_PER_SEED;
    for (int64_t kind = first; cases->count < count && (cases->count || kind < first + MOST_MISSES);
         kind++) {
        for (int64_t i = 0; i < per_kind && cases->count < count; i++) {
            const verify_case test = verify_random_case(kind, (first + cases->count) & INT32_MAX);
            if (!wanted(run, &test))
                break;
            verify_list_add(cases, &test);
        }
    }
    return CLDF_OK;
}

static cldf_status list_paths(check *run)
{
    const char *chosen = run->given.path, *path;
    for (int32_t op = 0; op < VERIFY_OP_COUNT; op++) {
        if (chosen && strcmp(chosen, "neutral") == 0)
            run->tallies[run->tally_count++] = (tally){.op = op, .path = chosen};
        for (size_t i = 0; (path = cldf_path_name(op, i)) && run->tally_count < MOST_TALLIES; i++)
            if (!chosen || strcmp(chosen, path) == 0)
                run->tallies[run->tally_count++] = (tally){.op = op, .path = path};
    }
    return run->tally_count
               ? CLDF_OK
               : cldf_invalid("--path is \"%s\"; `cldeform info` lists the paths", chosen);
}

static cldf_status configure(check *run)
{
    const workload_options *given = &run->given;
    CLDF_TRY(workload_configure(given, workers_default_count(), &run->work));
    CLDF_TRY(option_choices("--op", run->op, verify_field_named("op")->words, &run->ops));
    CLDF_TRY(list_paths(run));
    if (run->random ? run->quick : run->seed)
        return cldf_invalid("--seed needs --random, and --quick excludes it");
    if (given->layers || given->replay)
        return run->random || run->quick
                   ? cldf_invalid("--layers and --case exclude --random and --quick")
                   : CLDF_OK;
    if (given->set || given->name || given->layout || given->offsets || given->batch_scale ||
        given->deterministic || given->allow_tf32)
        return cldf_invalid("the options that choose and vary layers need --layers or --case");
    return run->random ? list_random(run) : verify_list_add_fixed(&run->cases, run->quick != NULL);
}

/* Cases of one family share most of their programs. */
static int64_t family_of(const verify_case *test)
{
    return (test->dtype * 4 + verify_case_axes(test)) * 2 + (test->channels < 32 * test->groups);
}

static int by_programs(const void *first, const void *second)
{
    const task *a = first, *b = second;
    const int64_t keys[] = {a->test->op - b->test->op, family_of(a->test) - family_of(b->test),
                            strcmp(a->path, b->path)};
    for (size_t i = 0; i < CLDF_COUNT(keys); i++)
        if (keys[i])
            return keys[i] < 0 ? -1 : 1;
    return (a->test > b->test) - (a->test < b->test);
}

/* ---- Reporting ---- */

static void show_failure(const check *run, const task *done, const char *message)
{
    const session_options *session = &run->given.session;
    progress_clear();
    printf("FAILED: cldeform check%s", session_is_cuda(session) ? " --backend cuda" : "");
    if (session->profile)
        printf(" --as %s", session->profile);
    printf(" --path %s --case '%s'\n%s", done->path, verify_case_format(done->test).text, message);
    if (run->failed == MOST_FAILURES_SHOWN)
        puts("Further failures are only counted.");
    fflush(stdout);
}

static void count_verdict(const crew *team, const task *done, const verify_verdict *verdict)
{
    check *run = team->user;
    tally *row = run->tallies;
    while (row->op != done->test->op || row->path != done->path)
        row++;
    if (verdict->outcome == VERIFY_PASSED) {
        ++*(verdict->partial ? &row->partial : &row->passed);
        row->worst = fmax(row->worst, verdict->worst);
    } else if (verdict->outcome == VERIFY_SKIPPED) {
        row->skipped++;
        const char *reason = strrchr(verdict->message, ':');
        snprintf(row->skip_reason, sizeof row->skip_reason, "%.255s",
                 reason ? reason + 2 : verdict->message);
    } else {
        row->failed++;
        if (++run->failed <= MOST_FAILURES_SHOWN)
            show_failure(run, done, verdict->message);
    }
    const size_t used = strlen(row->engines);
    if (*verdict->engine && !option_matches(row->engines, verdict->engine))
        snprintf(row->engines + used, sizeof row->engines - used, "%s%s", used ? "," : "",
                 verdict->engine);
    progress_show("Checking %s: %" PRId64 " of %" PRId64 ", %" PRId64 " failed", team->device_name,
                  team->finished, team->count, run->failed);
}

static cldf_status print_summary(const check *run, const crew *team)
{
    progress_clear();
    printf(
        "Device: %s\noperator     path             passed partial  failed skipped  largest error\n",
        team->device_name);
    int64_t ran = 0;
    for (const tally *row = run->tallies; row < run->tallies + run->tally_count; row++) {
        if (row->passed + row->partial + row->failed + row->skipped == 0)
            continue;
        printf("%-12s %-15s %7" PRId64 " %7" PRId64 " %7" PRId64 " %7" PRId64 "  ",
               verify_op_name(row->op), row->path, row->passed, row->partial, row->failed,
               row->skipped);
        if (row->passed + row->partial)
            printf("%.0f%% of the tolerance%s%s\n", 100 * row->worst, *row->engines ? ", on " : "",
                   row->engines);
        else
            printf("%s%s\n", row->failed ? "-" : "skipped: ", row->failed ? "" : row->skip_reason);
        ran += row->passed + row->partial;
    }
    if (run->failed)
        return cldf_invalid("%" PRId64 " checks failed, of %" PRId64, run->failed, team->count);
    if (ran == 0)
        return cldf_invalid("nothing was checked: no path that you chose runs any of these cases");
    printf("All %" PRId64 " checks that ran have passed.\n", ran);
    return CLDF_OK;
}

static cldf_status run_checks(check *run)
{
    if (run->given.layers || run->given.replay)
        CLDF_TRY(workload_expand(&run->work));
    for (int64_t i = 0; i < run->work.count; i++)
        verify_list_add(&run->cases, &run->work.variants[i].test);
    crew team = {&run->given.session, run->work.jobs, .on_done = count_verdict, .user = run};
    for (const verify_case *test = run->cases.items; test < run->cases.items + run->cases.count;
         test++)
        for (int i = 0; i < run->tally_count; i++)
            if (run->tallies[i].op == test->op && wanted(run, test))
                workers_add(&team, (task){.test = test, .path = run->tallies[i].path});
    if (team.count == 0)
        return cldf_invalid("nothing was checked: no case has that operator, type and path");
    qsort(team.tasks, (size_t)team.count, sizeof(task), by_programs);
    progress_show("Compiling the first kernels");
    CLDF_TRY(workers_run(&team));
    return print_summary(run, &team);
}

int command_check(int argc, char **argv)
{
    check run = {0};
    const usage about = {
        "check",
        "Run every path that the device offers against a double-precision reference: on a fixed\n"
        "list of cases, on random ones, or on the layers of a file.",
        "  cldeform check --device gpu\n"
        "  cldeform check --op deform-conv --dtype f16 --random 1000\n"
        "  cldeform check --layers tools/layers/conv.csv --name resnet-c3 --layout nhwc\n"
        "  cldeform check --path portable --case 'op=deform-conv c=8 in=9x11 pad=1'\n",
        {{"--op", "LIST", &run.op, "Only these operators, as `info` lists them", false},
         {"--quick", NULL, &run.quick, "Only the fixed cases that need few kernels", false},
         {"--random", "N", &run.random, "N random cases in place of the fixed ones", false},
         {"--seed", "S", &run.seed, "Another number gives other random cases (default 0)", false},
         WORKLOAD_OPTIONS(run.given)},
    };
    int exit_status = 0;
    if (!options_parse(&about, argc, argv, &exit_status))
        return exit_status;
    exit_status = configure(&run) == CLDF_OK ? command_finish(run_checks(&run))
                                             : command_misused(about.command);
    workload_free(&run.work);
    free(run.cases.items);
    return exit_status;
}

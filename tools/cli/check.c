/* cldeform check: every path that the device can run, against the reference. */
#include "operators/operator.h"
#include "workload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANDOM_CASES = 1000000, MOST_FAILURES_SHOWN = 40, MOST_TALLIES = 16 * VERIFY_OP_COUNT };

typedef struct tally {
    int64_t op;
    const char *path;
    int64_t passed, partial, failed, skipped;
    double worst; /* Among those that did not fail. */
    char engines[64], skip_reason[256];
} tally;

static tally tallies[MOST_TALLIES], *tallies_end = tallies;
static choice_list ops;
static verify_case_list cases;
static int64_t failed;

/* ---- Choosing cases and paths ---- */

static bool admits(const choice_list *list, int64_t value)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == value)
            return true;
    return list->count == 0;
}

static bool wanted(const verify_case *test)
{
    return admits(&ops, test->op) && admits(&work.dtypes, test->dtype);
}

/* Takes as many kinds as cases of each, so that compile time grows with the root of the count. */
static void list_random(void)
{
    enum { KINDS_PER_SEED = 1000000, MOST_MISSES = 10000 };
    const int64_t count = option_integer(&given.random, 1, MOST_RANDOM_CASES, 0);
    const int64_t first = option_integer(&given.seed, 0, INT32_MAX, 0) * KINDS_PER_SEED;
    const int64_t per_kind = (int64_t)sqrt((double)count);
    for (int64_t kind = first; cases.count < count && (cases.count || kind < first + MOST_MISSES);
         kind++) {
        for (int64_t i = 0; i < per_kind && cases.count < count; i++) {
            const verify_case test = verify_random_case(kind, (first + cases.count) & INT32_MAX);
            if (!wanted(&test))
                break;
            verify_list_add(&cases, &test);
        }
    }
}

static void list_cases(void)
{
    const bool of_layers = given.layers || given.replay;
    if (given.random ? given.quick : given.seed)
        misuse("--seed needs --random, and --quick excludes it");
    if (of_layers && (given.random || given.quick))
        misuse("--layers and --case exclude --random and --quick");
    if (!of_layers && (given.set || given.name || given.layout || given.offsets ||
                       given.batch_scale || given.deterministic || given.allow_tf32))
        misuse("the options that choose and vary layers need --layers or --case");
    workload_read();
    if (of_layers)
        workload_expand();
    else if (given.random)
        list_random();
    else
        require(verify_list_add_fixed(&cases, given.quick));
    for (int64_t i = 0; i < work.count; i++)
        verify_list_add(&cases, &work.variants[i].test);
}

static void list_paths(void)
{
    const char *path;
    for (int32_t op = 0; op < VERIFY_OP_COUNT; op++) {
        if (given.path && strcmp(given.path, "neutral") == 0)
            *tallies_end++ = (tally){.op = op, .path = given.path};
        for (size_t i = 0; (path = cldf_path_name(op, i)); i++)
            if (!given.path || strcmp(given.path, path) == 0)
                *tallies_end++ = (tally){.op = op, .path = path};
    }
    if (tallies_end == tallies)
        option_refuse(&given.path, "neutral, or a path that `cldeform info` lists");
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

static void show_failure(const task *done, const char *message)
{
    progress_clear();
    options_print_failure(done->path, verify_case_format(done->test).text);
    printf("%s", message);
    if (failed == MOST_FAILURES_SHOWN)
        puts("Further failures are only counted.");
    fflush(stdout);
}

static void count_verdict(const task *done, const verify_verdict *verdict)
{
    tally *row = tallies;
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
        if (++failed <= MOST_FAILURES_SHOWN)
            show_failure(done, verdict->message);
    }
    const size_t used = strlen(row->engines);
    if (*verdict->engine && !option_matches(row->engines, verdict->engine))
        snprintf(row->engines + used, sizeof row->engines - used, "%s%s", used ? "," : "",
                 verdict->engine);
    progress_show("Checking %s: %" PRId64 " of %" PRId64 ", %" PRId64 " failed", crew.device_name,
                  crew.finished, crew.count, failed);
}

static void print_summary(void)
{
    progress_clear();
    printf(
        "Device: %s\noperator     path             passed partial  failed skipped  largest error\n",
        crew.device_name);
    int64_t ran = 0;
    for (const tally *row = tallies; row < tallies_end; row++) {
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
    if (failed)
        fail("%" PRId64 " checks failed, of %" PRId64, failed, crew.count);
    if (crew.lost)
        fail("the checks passed, but %d workers died", crew.lost);
    if (ran == 0)
        fail("nothing was checked: no path that you chose runs any of these cases");
    printf("All %" PRId64 " checks that ran have passed.\n", ran);
}

void command_check(void)
{
    ops = option_choices(&given.op, verify_field_named("op")->words);
    workers_configure(true);
    list_paths();
    list_cases();
    for (int64_t i = 0; i < cases.count; i++)
        for (const tally *row = tallies; row < tallies_end; row++)
            if (row->op == cases.items[i].op && wanted(&cases.items[i]))
                workers_add((task){.test = &cases.items[i], .path = row->path});
    if (crew.count == 0)
        fail("nothing was checked: no case has that operator, type and path");
    qsort(crew.tasks, (size_t)crew.count, sizeof(task), by_programs);
    progress_show("Compiling the first kernels");
    workers_check(count_verdict);
    print_summary();
}

/* cldeform check: every path that the device can run, against the reference. */
#include "base/arith.h"
#include "commands.h"
#include "ops/catalog.h"
#include "progress.h"
#include "session.h"
#include "verify/problem.h"
#include "verify/profile.h"
#include "verify/sweep.h"
#include "verify/workers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANDOM_CASES = 1000000, MOST_FAILURES_SHOWN = 40 };

typedef struct check_options {
    session_options session;
    const char *op, *dtype, *path, *quick, *random, *seed, *replay, *jobs, *profile;
} check_options;

typedef struct case_filter {
    int_list ops, dtypes;
} case_filter;

static bool admits(const int_list *list, int64_t value)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == value)
            return true;
    return list->count == 0;
}

static bool wanted(const case_filter *filter, const verify_case *test)
{
    return admits(&filter->ops, test->op) && admits(&filter->dtypes, test->dtype);
}

static cldf_status list_replay(const char *text, verify_case_list *cases)
{
    verify_case test;
    verify_problem problem;
    CLDF_TRY(verify_case_parse(text, &test));
    CLDF_TRY(verify_problem_describe(&test, &problem));
    verify_list_add(cases, &test);
    return CLDF_OK;
}

static cldf_status list_fixed(bool quick, const case_filter *filter, verify_case_list *cases)
{
    CLDF_TRY(verify_list_add_fixed(cases, quick));
    int64_t kept = 0;
    for (int64_t i = 0; i < cases->count; i++)
        if (wanted(filter, &cases->items[i]))
            cases->items[kept++] = cases->items[i];
    cases->count = kept;
    return CLDF_OK;
}

/* Takes as many kinds as cases of each, so that compile time grows with the root of the count. */
static cldf_status list_random(const check_options *given, const case_filter *filter,
                               verify_case_list *cases)
{
    enum { KINDS_PER_SEED = 1000000, MOST_MISSES = 10000 };
    int64_t count = 0, seed = 0;
    CLDF_TRY(option_integer("--random", given->random, 1, MOST_RANDOM_CASES, &count));
    CLDF_TRY(option_integer("--seed", given->seed, 0, INT32_MAX, &seed));
    const int64_t per_kind = (int64_t)sqrt((double)count), first = seed * KINDS_PER_SEED;
    for (int64_t kind = first; cases->count < count && (cases->count || kind < first + MOST_MISSES);
         kind++) {
        for (int64_t i = 0; i < per_kind && cases->count < count; i++) {
            const verify_case test = verify_random_case(kind, (first + cases->count) & INT32_MAX);
            if (!wanted(filter, &test))
                break;
            verify_list_add(cases, &test);
        }
    }
    return CLDF_OK;
}

static cldf_status list_cases(const check_options *given, verify_case_list *cases)
{
    if (given->replay && (given->op || given->dtype || given->random || given->quick))
        return cldf_invalid("--case goes with none of --op, --dtype, --random and --quick");
    if (given->random ? given->quick : given->seed)
        return cldf_invalid("--seed needs --random, and --quick excludes it");
    if (given->replay)
        return list_replay(given->replay, cases);
    const char *names[VERIFY_OP_COUNT];
    for (int op = 0; op < VERIFY_OP_COUNT; op++)
        names[op] = verify_op_name(op);
    case_filter filter = {0};
    CLDF_TRY(option_choices("--op", given->op, names, VERIFY_OP_COUNT, &filter.ops));
    CLDF_TRY(option_dtypes("--dtype", given->dtype, &filter.dtypes));
    return given->random ? list_random(given, &filter, cases)
                         : list_fixed(given->quick != NULL, &filter, cases);
}

static void show_progress(const verify_sweep *sweep)
{
    progress_show("Checking %s: %" PRId64 " of %" PRId64 ", %" PRId64 " failed", sweep->device_name,
                  sweep->finished, sweep->planned, sweep->failed);
}

static void show_failure(const verify_case *test, const char *path, const char *message)
{
    static int shown;
    if (shown++ >= MOST_FAILURES_SHOWN)
        return;
    progress_clear();
    if (test)
        printf("FAILED: cldeform check --path %s --case '%s'\n%s", path,
               verify_case_format(test).text, message);
    else
        printf("FAILED:\n%s", message);
    if (shown == MOST_FAILURES_SHOWN)
        puts("Further failures are only counted.");
    fflush(stdout);
}

/* Returns how many passed. */
static int64_t print_tally(int op, const verify_tally *tally)
{
    const int64_t *counts = tally->outcomes;
    if (counts[VERIFY_PASSED] + counts[VERIFY_SKIPPED] + counts[VERIFY_FAILED] == 0)
        return 0;
    printf("%-12s %-15s %7" PRId64 " %7" PRId64 " %7" PRId64 "  ", verify_op_name(op), tally->path,
           counts[VERIFY_PASSED], counts[VERIFY_FAILED], counts[VERIFY_SKIPPED]);
    if (counts[VERIFY_PASSED])
        printf("%.0f%% of the tolerance\n", 100 * tally->worst);
    else if (counts[VERIFY_FAILED])
        puts("-");
    else
        printf("skipped: %s\n", strrchr(tally->skip_reason, ':')
                                    ? strrchr(tally->skip_reason, ':') + 2
                                    : tally->skip_reason);
    return counts[VERIFY_PASSED];
}

static cldf_status print_summary(const verify_sweep *sweep)
{
    if (sweep->planned == 0)
        return cldf_invalid("nothing was checked: no case has that operator, type and path");
    progress_clear();
    printf("Device: %s\n%-12s %-15s %7s %7s %7s  %s\n", sweep->device_name, "operator", "path",
           "passed", "failed", "skipped", "largest error");
    int64_t passed = 0;
    for (int op = 0; op < VERIFY_OP_COUNT; op++)
        for (int i = 0; i < VERIFY_MAX_PATHS; i++)
            passed += print_tally(op, &sweep->tallies[op][i]);
    if (sweep->failed || sweep->finished < sweep->planned)
        return cldf_invalid("%" PRId64 " checks failed and %" PRId64 " did not run, of %" PRId64,
                            sweep->failed, sweep->planned - sweep->finished, sweep->planned);
    if (passed == 0)
        return cldf_invalid("nothing was checked: no path that you chose runs any of these cases");
    printf("All %" PRId64 " checks that ran have passed.\n", passed);
    return CLDF_OK;
}

static void log_line(void *user, int32_t level, const char *line)
{
    (void)user;
    fprintf(stderr, "cldeform: %s%s\n", level == CLDF_LOG_WARNING ? "warning: " : "", line);
}

static cldf_status configure(const check_options *given, verify_sweep *sweep,
                             cldf_context_params *params)
{
    int64_t jobs = cldf_clamp(sysconf(_SC_NPROCESSORS_ONLN), 1, MOST_DEFAULT_JOBS);
    CLDF_TRY(option_integer("--jobs", given->jobs, 1, VERIFY_MAX_WORKERS, &jobs));
    CLDF_TRY(option_bytes("--scratch-limit", given->session.scratch_limit, &params->scratch_limit));
    if (given->path && strcmp(given->path, "neutral") != 0 && !cldf_catalog_has_path(given->path))
        return cldf_invalid("--path is \"%s\"; `cldeform info` lists the paths", given->path);
    params->log_level = given->session.trace ? CLDF_LOG_TRACE : CLDF_LOG_WARNING;
    params->tuning_file = given->session.tuning;
    sweep->jobs = (int)jobs;
    sweep->path = given->path;
    sweep->device = given->session.device;
    return verify_profile_parse(given->profile, &sweep->profile);
}

static int check(const check_options *given)
{
    char cache_dir[PATH_MAX];
    cldf_context_params params =
        CLDF_INIT(cldf_context_params, .log = log_line, .cache_dir = session_cache_dir(cache_dir));
    verify_case_list cases = {0};
    verify_sweep sweep = {.cases = &cases,
                          .params = &params,
                          .on_progress = show_progress,
                          .on_failure = show_failure};
    int exit_status;
    if (configure(given, &sweep, &params) != CLDF_OK || list_cases(given, &cases) != CLDF_OK) {
        exit_status = command_misused("check");
    } else {
        progress_show("Compiling the first kernels");
        const cldf_status status = verify_sweep_run(&sweep);
        exit_status = command_finish(status == CLDF_OK ? print_summary(&sweep) : status);
    }
    free(cases.items);
    return exit_status;
}

int command_check(int argc, char **argv)
{
    check_options given = {0};
    const option options[] = {
        {"--op", "LIST", &given.op, "Only these of deform-conv, max-pool, dcn and deform-attn"},
        {"--dtype", "LIST", &given.dtype, "Only these types, such as f16,f32"},
        {"--path", "P", &given.path, "Only this path"},
        {"--quick", NULL, &given.quick, "Only the fixed cases that need few kernels"},
        {"--random", "N", &given.random, "N random cases in place of the fixed ones"},
        {"--seed", "S", &given.seed, "Another number gives other random cases (default 0)"},
        {"--case", "TEXT", &given.replay, "Replay one case, as a failure prints it"},
        {"--jobs", "N", &given.jobs, "Processes that work at once (default: the cores, up to 8)"},
        {"--as", "LIST", &given.profile, "Make the device look like another, such as gpu or sm90"},
        SESSION_OPTIONS(given.session),
    };
    const usage about = {
        .command = "check",
        .synopsis = "[OPTIONS]",
        .summary = "Run every path that the device offers against a double-precision reference.",
        .examples = "  cldeform check --device gpu\n"
                    "  cldeform check --op deform-conv --dtype f16 --random 1000\n"
                    "  cldeform check --path portable --case 'op=deform-conv c=8 in=9x11 pad=1'\n",
        .options = options,
        .option_count = CLDF_COUNT(options),
    };
    int exit_status = 0;
    return options_parse(&about, argc, argv, &exit_status) ? check(&given) : exit_status;
}

/* A round measures every choice of every new knob against the settings so far. The winners may lead
 * calls to further knobs, which the next round takes. A pass is one direction of one variant, and
 * its number is 2 * variant + direction.
 *
 * An engine's switch comes last, so that both sides of its contest have their best tiles. */
#include "engines/engine.h"
#include "measure.h"
#include "proof.h"
#include "sampling/backward.h"
#include "verify/allocate.h"
#include "workload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A smaller gain may be noise, so the present choice stays. */
static const double least_gain = 1.02;

typedef struct contest {
    const cldf_knob *knob;
    bool *read_by;       /* By pass. */
    double *log_ms_sums; /* By choice. Infinite for one that failed. */
    int measured_passes;
} contest;

static contest *contests;
static int64_t count, decided; /* The contests from `decided` on belong to this round. */

static const uint32_t switched_types[] = {CLDF_F16, CLDF_BF16};
static contest switches[CLDF_COUNT(switched_types)]; /* With no knob if no pass reads it. */

typedef struct choice_text {
    char text[12 * CLDF_CHOICE_VALUES];
} choice_text;

static choice_text format_choice(cldf_choice choice)
{
    choice_text out;
    snprintf(out.text, sizeof out.text, "%d %d %d %d", choice.value[0], choice.value[1],
             choice.value[2], choice.value[3]);
    return out;
}

static cldf_choice present_choice(const cldf_knob *knob)
{
    return cldf_tuning_get(&session.ctx->tuning, &session.ctx->device, knob);
}

/* ---- Finding knobs ---- */

static contest new_contest(const cldf_knob *knob)
{
    return (contest){knob, verify_allocate(2 * work.count, sizeof(bool)),
                     verify_allocate(knob->choice_count, sizeof(double)), 0};
}

static void add_contest(contest match)
{
    contests = verify_grow(contests, count, sizeof(contest));
    contests[count++] = match;
}

static contest *contest_of(const cldf_knob *knob)
{
    for (size_t i = 0; i < CLDF_COUNT(switches); i++) {
        if (knob != cldf_engine_switch(&session.ctx->device, switched_types[i]))
            continue;
        if (!switches[i].knob)
            switches[i] = new_contest(knob);
        return &switches[i];
    }
    for (int64_t i = 0; i < count; i++)
        if (strcmp(contests[i].knob->name, knob->name) == 0)
            return &contests[i];
    add_contest(new_contest(knob));
    return &contests[count - 1];
}

static void observe(void *pass, const cldf_knob *knob)
{
    /* Speed alone must not turn on an instruction that has never run on its hardware. */
    if (knob->choice_count > 1 && knob != &cldf_amd_add_knob &&
        option_matches(given.knob, knob->name))
        contest_of(knob)->read_by[*(int64_t *)pass] = true;
}

static void find_knobs(void)
{
    bool any_works = false;
    for (int64_t pass = 0; pass < 2 * work.count; pass++) {
        const variant *item = &work.variants[pass / 2];
        verify_trial trial;
        verify_trial_begin(&trial, &session, &item->problem, given.path);
        trial.ctx.tuning.observe = observe;
        trial.ctx.tuning.observe_user = &pass;
        const bool works = verify_trial_prepare(&trial, (cldf_direction)(pass % 2)) == CLDF_OK;
        any_works |= works;
        if (!works && decided == 0)
            say("warning: leaving out %s %s: %s", item->label, verify_direction_names[pass % 2],
                cldf_last_error());
        for (int64_t i = decided; i < count; i++)
            contests[i].read_by[pass] &= works;
        for (size_t i = 0; i < CLDF_COUNT(switches); i++)
            if (switches[i].knob)
                switches[i].read_by[pass] &= works;
    }
    if (!any_works)
        fail("none of the layers can run");
}

static void build_choices(const char *path)
{
    for (const contest *match = contests + decided; match < contests + count; match++)
        for (int choice = 0; choice < match->knob->choice_count; choice++)
            for (int64_t i = 0; i < work.count; i++)
                if (match->read_by[2 * i] || match->read_by[2 * i + 1])
                    workers_add((task){&work.variants[i].test, path, match->knob, choice});
    workers_build();
}

/* ---- Measuring ---- */

/* A warning means that the library fell back to another path, whose time says nothing here. */
static void measure_pass(contest *match, verify_trial *trial, int64_t pass)
{
    cldf_context *ctx = session.ctx;
    const cldf_knob *knob = match->knob;
    const cldf_choice present = present_choice(knob);
    const cldf_direction direction = (cldf_direction)(pass % 2);
    const char *label = work.variants[pass / 2].label;
    progress_clear();
    if (given.verbose)
        printf("%s on %s %s\n", knob->name, label, verify_direction_names[direction]);
    for (int choice = 0; choice < knob->choice_count; choice++) {
        progress_show("Measuring %" PRId64 " of %" PRId64 ": %s, %s", pass / 2 + 1, work.count,
                      label, knob->name);
        require(cldf_tuning_set(&ctx->tuning, knob->name, knob->choices[choice]));
        const int warnings = session_warnings;
        timing time = {0};
        trial->ctx.tuning = ctx->tuning;
        const bool ran = timing_calls(trial, direction, work.time_ms, &time) == CLDF_OK;
        match->log_ms_sums[choice] +=
            ran && warnings == session_warnings ? log(time.total_ms) : INFINITY;
        progress_clear();
        const choice_text text = format_choice(knob->choices[choice]);
        if (given.verbose && ran)
            printf("  %-14s%10.4f ms  %s\n", text.text, time.total_ms,
                   trial->reports[direction].path);
        else if (given.verbose)
            printf("  %-14sfailed: %.*s\n", text.text, (int)strcspn(cldf_last_error(), "\n"),
                   cldf_last_error());
    }
    fflush(stdout);
    match->measured_passes++;
    require(cldf_tuning_set(&ctx->tuning, knob->name, present));
}

/* Pooling's backward needs the indices of a forward call. */
static cldf_status load(const variant *item, buffers *held)
{
    CLDF_TRY(buffers_allocate(&item->problem, held));
    CLDF_TRY(buffers_fill(held));
    return held->bytes[VERIFY_INDICES] ? verify_trial_call(&held->trial, NULL, CLDF_FORWARD)
                                       : CLDF_OK;
}

static void measure_variant(int64_t number)
{
    const variant *item = &work.variants[number];
    buffers held = {0};
    for (int64_t pass = 2 * number; pass < 2 * number + 2; pass++) {
        for (contest *match = contests + decided; match < contests + count; match++) {
            if (!match->read_by[pass])
                continue;
            if (!held.trial.problem && load(item, &held) != CLDF_OK)
                fail("%s: %s", item->label, cldf_last_error());
            measure_pass(match, &held.trial, pass);
        }
    }
    buffers_release(&held);
    cldf_context_trim(session.ctx);
}

/* ---- Deciding ---- */

/* The geometric mean over the passes. */
static double mean_ms(const contest *match, int choice)
{
    return match->measured_passes ? exp(match->log_ms_sums[choice] / match->measured_passes)
                                  : INFINITY;
}

static void decide(const contest *match)
{
    const cldf_knob *knob = match->knob;
    const cldf_choice before = present_choice(knob);
    int present = 0, best = 0;
    for (int choice = 0; choice < knob->choice_count; choice++) {
        present = memcmp(&knob->choices[choice], &before, sizeof before) == 0 ? choice : present;
        best = mean_ms(match, choice) < mean_ms(match, best) ? choice : best;
    }
    if (isinf(mean_ms(match, best))) {
        printf("%s: no choice ran on every layer\n", knob->name);
        return;
    }
    if (mean_ms(match, best) * least_gain > mean_ms(match, present))
        best = present;
    printf("%s = %s", knob->name, format_choice(knob->choices[best]).text);
    if (best == present)
        printf(" (unchanged)\n");
    else
        printf(" (%.4f ms, from %.4f ms with %s)\n", mean_ms(match, best), mean_ms(match, present),
               format_choice(before).text);
    for (int choice = 0; given.verbose && choice < knob->choice_count; choice++)
        printf("  %-14s%10.4f ms\n", format_choice(knob->choices[choice]).text,
               mean_ms(match, choice));
    require(cldf_tuning_set(&session.ctx->tuning, knob->name, knob->choices[best]));
}

static void play_round(void)
{
    for (int64_t number = 0; number < work.count; number++)
        measure_variant(number);
    progress_clear();
    for (; decided < count; decided++)
        decide(&contests[decided]);
}

/* Decides the knobs that have been found, and those that they lead to. Workers, which do not have
 * this process's settings, reach the knobs' kernels on `path`. */
static void play_rounds(const char *path)
{
    build_choices(path);
    while (decided < count) {
        play_round();
        find_knobs();
    }
}

/* ---- Engines that are off ---- */

static bool is_right(const contest *match)
{
    for (int64_t i = 0; i < work.count; i++) {
        if (!match->read_by[2 * i] && !match->read_by[2 * i + 1])
            continue;
        progress_show("Checking %s on %s", match->knob->name, work.variants[i].label);
        if (!proof_passes(&work.variants[i].test))
            return false;
    }
    return true;
}

/* Returns whether the engine is still right with the tiles that won. */
static bool tune_tiles(const contest *match)
{
    const int64_t before = count;
    require(cldf_tuning_set(&session.ctx->tuning, match->knob->name, (cldf_choice){{1}}));
    find_knobs();
    play_rounds("tensor");
    cldf_tuning_unset(&session.ctx->tuning, match->knob->name);
    return count == before || is_right(match);
}

static void try_engine(const contest *match, uint32_t dtype)
{
    const char *outcome = "stays off: it failed its check";
    if (is_right(match) && tune_tiles(match)) {
        add_contest(*match);
        play_round();
        outcome = "is on: it is right, and faster";
        if (!present_choice(match->knob).value[0]) {
            cldf_tuning_unset(&session.ctx->tuning, match->knob->name);
            outcome = "stays off: it is right, but no faster";
        }
    }
    progress_clear();
    printf("In %s, the engine %s %s.\n", verify_dtype_words[dtype],
           cldf_matrix_engine(&session.ctx->device, dtype, 0)->name, outcome);
}

void workload_tune(void)
{
    /* The plain engine needs its turn too. */
    if (cldf_tuning_unset_switches(&session.ctx->tuning))
        puts("What the earlier file turned on is off until it proves itself again.");
    workload_prebuild();
    find_knobs();
    if (count == 0 && !switches[0].knob && !switches[1].knob && given.knob)
        fail("these layers read no knob that matches --knob %s", given.knob);
    play_rounds(given.path);
    for (size_t i = 0; i < CLDF_COUNT(switches); i++)
        if (switches[i].knob)
            try_engine(&switches[i], switched_types[i]);
    progress_clear();
}

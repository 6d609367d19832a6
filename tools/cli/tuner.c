/* A round measures every choice of every new knob against the settings so far. The winners may lead
 * calls to further knobs, which the next round takes. A pass is one direction of one variant, and
 * its number is 2 * variant + direction. */
#include "tuner.h"

#include "measure.h"
#include "verify/allocate.h"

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

typedef struct tuner {
    const workload *work;
    const verify_session *session;
    const char *knobs;
    bool verbose;
    contest *contests;
    int64_t count, decided; /* The contests from `decided` on belong to this round. */
    int64_t pass;           /* The one being observed. */
} tuner;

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

static cldf_choice present_choice(const tuner *self, const cldf_knob *knob)
{
    return cldf_tuning_get(&self->session->ctx->tuning, &self->session->ctx->device, knob);
}

/* ---- Finding knobs ---- */

static void observe(void *user, const cldf_knob *knob)
{
    tuner *self = user;
    if (knob->choice_count < 2 || !option_matches(self->knobs, knob->name))
        return;
    int64_t i = 0;
    while (i < self->count && strcmp(self->contests[i].knob->name, knob->name) != 0)
        i++;
    if (i == self->count) {
        self->contests = verify_grow(self->contests, self->count++, sizeof(contest));
        self->contests[i] = (contest){knob, verify_allocate(2 * self->work->count, sizeof(bool)),
                                      verify_allocate(knob->choice_count, sizeof(double)), 0};
    }
    self->contests[i].read_by[self->pass] = true;
}

static cldf_status find_knobs(tuner *self)
{

    bool any_works = false;
    for (self->pass = 0; self->pass < 2 * self->work->count; self->pass++) {
        const variant *item = &self->work->variants[self->pass / 2];
        verify_trial trial;
        verify_trial_begin(&trial, self->session, &item->problem, self->work->given->path);
        trial.ctx.tuning.observe = observe;
        trial.ctx.tuning.observe_user = self;
        const bool works =
            verify_trial_prepare(&trial, (cldf_direction)(self->pass % 2)) == CLDF_OK;
        any_works |= works;
        if (!works && self->decided == 0)
            command_say("warning: leaving out %s %s: %s", item->label,
                        verify_direction_names[self->pass % 2], cldf_last_error());
        for (int64_t i = self->decided; i < self->count; i++)
            self->contests[i].read_by[self->pass] &= works;
    }
    return any_works ? CLDF_OK : cldf_invalid("none of the layers can run");
}

static void build_choices(const tuner *self)
{
    crew team = {0};
    for (const contest *match = self->contests; match < self->contests + self->count; match++)
        for (int choice = 0; choice < match->knob->choice_count; choice++)
            for (int64_t i = 0; i < self->work->count; i++)
                if (match->read_by[2 * i] || match->read_by[2 * i + 1])
                    workers_add(&team, (task){&self->work->variants[i].test,
                                              self->work->given->path, match->knob, choice});
    workload_prebuild(self->work, team);
}

/* ---- Measuring ---- */

/* A warning means that the library fell back to another path, whose time says nothing here. */
static cldf_status measure_pass(const tuner *self, contest *match, verify_trial *trial,
                                int64_t pass)
{
    cldf_context *ctx = self->session->ctx;
    const cldf_knob *knob = match->knob;
    const cldf_choice present = present_choice(self, knob);
    const cldf_direction direction = (cldf_direction)(pass % 2);
    const char *label = self->work->variants[pass / 2].label;
    progress_clear();
    if (self->verbose)
        printf("%s on %s %s\n", knob->name, label, verify_direction_names[direction]);
    for (int choice = 0; choice < knob->choice_count; choice++) {
        progress_show("Measuring %" PRId64 " of %" PRId64 ": %s, %s", pass / 2 + 1,
                      self->work->count, label, knob->name);
        CLDF_TRY(cldf_tuning_set(&ctx->tuning, knob->name, knob->choices[choice]));
        const int warnings = session_warnings();
        timing time = {0};
        trial->ctx.tuning = ctx->tuning;
        const bool ran = timing_calls(trial, direction, self->work->time_ms, &time) == CLDF_OK;
        match->log_ms_sums[choice] +=
            ran && warnings == session_warnings() ? log(time.total_ms) : INFINITY;
        progress_clear();
        const choice_text text = format_choice(knob->choices[choice]);
        if (self->verbose && ran)
            printf("  %-14s%10.4f ms  %s\n", text.text, time.total_ms,
                   trial->reports[direction].path);
        else if (self->verbose)
            printf("  %-14sfailed: %.*s\n", text.text, (int)strcspn(cldf_last_error(), "\n"),
                   cldf_last_error());
    }
    fflush(stdout);
    match->measured_passes++;
    return cldf_tuning_set(&ctx->tuning, knob->name, present);
}

/* Pooling's backward needs the indices of a forward call. */
static cldf_status load(const tuner *self, const variant *item, buffers *held, verify_trial *trial)
{
    CLDF_TRY(buffers_allocate(self->session, &item->problem, held));
    CLDF_TRY(buffers_fill(held));
    verify_trial_begin(trial, self->session, &held->problem, self->work->given->path);
    return held->bytes[VERIFY_INDICES] ? verify_trial_call(trial, NULL, CLDF_FORWARD) : CLDF_OK;
}

static cldf_status measure_variant(const tuner *self, int64_t number, buffers *held)
{
    verify_trial trial;
    for (int64_t i = self->decided; i < self->count; i++) {
        for (int64_t pass = 2 * number; pass < 2 * number + 2; pass++) {
            if (self->contests[i].read_by[pass] && !held->session)
                CLDF_TRY(load(self, &self->work->variants[number], held, &trial));
            if (self->contests[i].read_by[pass])
                CLDF_TRY(measure_pass(self, &self->contests[i], &trial, pass));
        }
    }
    return CLDF_OK;
}

/* ---- Deciding ---- */

/* The geometric mean over the passes. */
static double mean_ms(const contest *match, int choice)
{
    return match->measured_passes ? exp(match->log_ms_sums[choice] / match->measured_passes)
                                  : INFINITY;
}

static cldf_status decide(const tuner *self, const contest *match)
{
    const cldf_knob *knob = match->knob;
    const cldf_choice before = present_choice(self, knob);
    int present = 0, best = 0;
    for (int choice = 0; choice < knob->choice_count; choice++) {
        present = memcmp(&knob->choices[choice], &before, sizeof before) == 0 ? choice : present;
        best = mean_ms(match, choice) < mean_ms(match, best) ? choice : best;
    }
    if (isinf(mean_ms(match, best))) {
        printf("%s: no choice ran on every layer\n", knob->name);
        return CLDF_OK;
    }
    if (mean_ms(match, best) * least_gain > mean_ms(match, present))
        best = present;
    printf("%s = %s", knob->name, format_choice(knob->choices[best]).text);
    if (best == present)
        printf(" (unchanged)\n");
    else
        printf(" (%.4f ms, from %.4f ms with %s)\n", mean_ms(match, best), mean_ms(match, present),
               format_choice(before).text);
    for (int choice = 0; self->verbose && choice < knob->choice_count; choice++)
        printf("  %-14s%10.4f ms\n", format_choice(knob->choices[choice]).text,
               mean_ms(match, choice));
    return cldf_tuning_set(&self->session->ctx->tuning, knob->name, knob->choices[best]);
}

static cldf_status run_rounds(tuner *self)
{
    workload_prebuild(self->work, (crew){0});
    CLDF_TRY(find_knobs(self));
    if (self->count == 0 && self->knobs)
        return cldf_invalid("these layers read no knob that matches --knob %s", self->knobs);
    build_choices(self);
    while (self->decided < self->count) {
        for (int64_t number = 0; number < self->work->count; number++) {
            buffers held = {0};
            const cldf_status status = measure_variant(self, number, &held);
            buffers_release(&held);
            cldf_context_trim(self->session->ctx);
            if (status != CLDF_OK)
                return cldf_fail(status, "%s: %s", self->work->variants[number].label,
                                 cldf_last_error());
        }
        progress_clear();
        for (; self->decided < self->count; self->decided++)
            CLDF_TRY(decide(self, &self->contests[self->decided]));
        CLDF_TRY(find_knobs(self));
    }
    return CLDF_OK;
}

cldf_status tuner_run(const workload *work, const verify_session *session, const char *knobs,
                      bool verbose)
{
    tuner self = {work, session, knobs, .verbose = verbose};
    const cldf_status status = run_rounds(&self);
    for (int64_t i = 0; i < self.count; i++) {
        free(self.contests[i].read_by);
        free(self.contests[i].log_ms_sums);
    }
    free(self.contests);
    return status;
}

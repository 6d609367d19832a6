/* A round measures every choice of every new knob against the settings so far, each choice in a
 * context of its own. The winners may lead calls to further knobs, which the next round takes. */
#include "tuner.h"

#include "parallel.h"
#include "progress.h"
#include "synthetic.h"
#include "timing.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KNOBS = 256 };
/* A smaller gain may be noise, so the present choice stays. */
static const double least_gain = 1.02;

typedef struct candidate {
    size_t number; /* In its round. */
    cldf_context *ctx;
    atomic_bool failed;
    double log_ms_sum;
} candidate;

/* A pass is one direction of one variant, and its number is 2 * variant + direction. */
typedef struct contest {
    const cldf_knob *knob;
    bool *read_by; /* By pass. */
    int measured_passes;
    candidate *candidates; /* By choice. */
} contest;

typedef struct tuner {
    const workload *work;
    const session *device;
    tuner_options options;
    share part; /* Of the candidates to build. */
    contest contests[MAX_KNOBS];
    size_t count, decided; /* The contests from `decided` on belong to this round. */
    size_t most_choices;
    size_t pass; /* The one being observed. */
    bool out_of_memory;
    atomic_size_t built;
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

static size_t pass_count(const tuner *self)
{
    return 2 * self->work->count;
}

static cldf_status prepare(const tuner *self, cldf_context *ctx, size_t pass)
{
    return workload_prepare(self->work, &self->work->variants[pass / 2], ctx,
                            (cldf_direction)(pass % 2), NULL);
}

/* ---- Finding knobs ---- */

static void observe(void *user, const cldf_knob *knob)
{
    tuner *self = user;
    if (knob->choice_count < 2 || !option_matches(self->options.knobs, knob->name))
        return;
    size_t i = 0;
    while (i < self->count && strcmp(self->contests[i].knob->name, knob->name) != 0)
        i++;
    if (i == self->count && i < MAX_KNOBS) {
        self->contests[self->count++] = (contest){
            .knob = knob,
            .read_by = calloc(pass_count(self), sizeof(bool)),
            .candidates = calloc((size_t)knob->choice_count, sizeof(candidate)),
        };
        if ((size_t)knob->choice_count > self->most_choices)
            self->most_choices = (size_t)knob->choice_count;
    }
    if (i == MAX_KNOBS || self->contests[i].read_by == NULL || self->contests[i].candidates == NULL)
        self->out_of_memory = true;
    else
        self->contests[i].read_by[self->pass] = true;
}

static cldf_status find_knobs(tuner *self)
{
    cldf_context *ctx = self->device->ctx;
    prebuild_workload(self->work, ctx, WHOLE);
    ctx->tuning.observe = observe;
    ctx->tuning.observe_user = self;
    size_t working = 0;
    for (self->pass = 0; self->pass < pass_count(self); self->pass++) {
        if (prepare(self, ctx, self->pass) == CLDF_OK) {
            working++;
            continue;
        }
        progress_clear();
        if (self->decided == 0 && self->part.count == 1)
            fprintf(stderr, "cldeform: warning: leaving out %s %s: %s\n",
                    self->work->variants[self->pass / 2].label, direction_names[self->pass % 2],
                    cldf_last_error());
        for (size_t i = self->decided; i < self->count && !self->out_of_memory; i++)
            self->contests[i].read_by[self->pass] = false;
    }
    ctx->tuning.observe = NULL;
    if (self->out_of_memory)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the knobs");
    return working > 0 ? CLDF_OK : cldf_invalid("none of the layers can run");
}

/* ---- Building candidates ---- */

/* A warning means that the library fell back to another path, whose time says nothing here. */
static void note_warning(void *user, int32_t level, const char *line)
{
    (void)level;
    (void)line;
    ((candidate *)user)->failed = true;
}

static cldf_status create_candidate(const tuner *self, const cldf_knob *knob, int choice,
                                    candidate *entry)
{
    const session *device = self->device;
    cldf_context_params params = device->params;
    params.log = note_warning;
    params.log_user = entry;
    params.log_level = CLDF_LOG_WARNING;
    CLDF_TRY(cldf_context_create(device->context, device->device, &params, &entry->ctx));
    const cldf_tuning *present = &device->ctx->tuning;
    for (size_t i = 0; i < present->count; i++)
        CLDF_TRY(cldf_tuning_set(&entry->ctx->tuning, present->settings[i].name,
                                 present->settings[i].choice));
    return cldf_tuning_set(&entry->ctx->tuning, knob->name, knob->choices[choice]);
}

/* Neighbouring tasks belong to different candidates, so they rarely wait for the same program. */
static void build_candidate(void *user, size_t task)
{
    tuner *self = user;
    const size_t per_pass = (self->count - self->decided) * self->most_choices;
    const size_t pass = task / per_pass, entrant = task % per_pass;
    const size_t choice = entrant % self->most_choices;
    const contest *match = &self->contests[self->decided + entrant / self->most_choices];
    if (choice >= (size_t)match->knob->choice_count || !match->read_by[pass] ||
        match->candidates[choice].number % self->part.count != self->part.index)
        return;
    prepare(self, match->candidates[choice].ctx, pass);
    progress_show("Building candidates: %zu done, now for %s", ++self->built,
                  self->work->variants[pass / 2].label);
}

static cldf_status build_candidates(tuner *self)
{
    size_t number = 0;
    for (size_t i = self->decided; i < self->count; i++) {
        const contest *match = &self->contests[i];
        for (int choice = 0; choice < match->knob->choice_count; choice++) {
            match->candidates[choice].number = number++;
            CLDF_TRY(create_candidate(self, match->knob, choice, &match->candidates[choice]));
        }
    }
    parallel_for(pass_count(self) * (self->count - self->decided) * self->most_choices,
                 build_candidate, self);
    return CLDF_OK;
}

/* ---- Measuring ---- */

static void measure_candidate(const tuner *self, const contest *match, int choice, size_t pass)
{
    candidate *entry = &match->candidates[choice];
    const variant *item = &self->work->variants[pass / 2];
    cldf_report report = {.struct_size = sizeof report};
    cldf_launch launch = workload_launch(self->work, self->device->queue);
    launch.report = &report;
    timing time = {0};
    const cldf_status status =
        timing_job(&item->problem, entry->ctx, (cldf_direction)(pass % 2), &launch,
                   workload_time_ms(self->work, &entry->ctx->device), &time);
    cldf_context_trim(entry->ctx);
    if (status == CLDF_OK)
        entry->log_ms_sum += log(time.total_ms);
    else
        entry->failed = true;
    if (!self->options.verbose)
        return;
    progress_clear();
    printf("  %-14s", format_choice(match->knob->choices[choice]).text);
    if (status == CLDF_OK)
        printf("%10.4f ms  %s\n", time.total_ms, report.path);
    else
        printf("failed: %.*s\n", (int)strcspn(cldf_last_error(), "\n"), cldf_last_error());
}

static void measure_pass(const tuner *self, contest *match, size_t pass)
{
    const char *label = self->work->variants[pass / 2].label;
    if (self->options.verbose) {
        progress_clear();
        printf("%s on %s %s\n", match->knob->name, label, direction_names[pass % 2]);
    }
    for (int choice = 0; choice < match->knob->choice_count; choice++) {
        progress_show("Measuring %zu of %zu: %s, %s", pass / 2 + 1, self->work->count, label,
                      match->knob->name);
        measure_candidate(self, match, choice, pass);
    }
    fflush(stdout);
    match->measured_passes++;
}

/* The backward of pooling needs the indices of a forward call. */
static cldf_status load(const tuner *self, variant *item)
{
    CLDF_TRY(synthetic_load(item, self->device->ctx, self->device->queue));
    const cldf_launch launch = workload_launch(self->work, self->device->queue);
    if (item->row->op == CLDF_OP_MAX_POOL)
        return job_call(&item->problem, self->device->ctx, CLDF_FORWARD, &launch);
    return CLDF_OK;
}

static cldf_status measure_variant(tuner *self, size_t number)
{
    variant *item = &self->work->variants[number];
    bool loaded = false;
    for (size_t i = self->decided; i < self->count; i++) {
        for (size_t pass = 2 * number; pass < 2 * number + 2; pass++) {
            if (!self->contests[i].read_by[pass])
                continue;
            if (!loaded)
                CLDF_TRY(load(self, item));
            loaded = true;
            measure_pass(self, &self->contests[i], pass);
        }
    }
    return CLDF_OK;
}

/* ---- Deciding ---- */

/* The geometric mean over the passes. */
static double mean_ms(const contest *match, int choice)
{
    const candidate *entry = &match->candidates[choice];
    if (entry->failed || match->measured_passes == 0)
        return INFINITY;
    return exp(entry->log_ms_sum / match->measured_passes);
}

static cldf_status decide(const tuner *self, const contest *match)
{
    cldf_context *ctx = self->device->ctx;
    const cldf_knob *knob = match->knob;
    const cldf_choice before = cldf_tuning_get(&ctx->tuning, &ctx->device, knob);
    int present = 0, best = 0;
    for (int choice = 0; choice < knob->choice_count; choice++) {
        if (memcmp(&knob->choices[choice], &before, sizeof before) == 0)
            present = choice;
        if (mean_ms(match, choice) < mean_ms(match, best))
            best = choice;
    }
    progress_clear();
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
    for (int choice = 0; self->options.verbose && choice < knob->choice_count; choice++)
        printf("  %-14s%10.4f ms\n", format_choice(knob->choices[choice]).text,
               mean_ms(match, choice));
    return cldf_tuning_set(&ctx->tuning, knob->name, knob->choices[best]);
}

static cldf_status run_rounds(tuner *self)
{
    CLDF_TRY(find_knobs(self));
    while (self->decided < self->count) {
        CLDF_TRY(build_candidates(self));
        for (size_t number = 0; number < self->work->count; number++) {
            variant *item = &self->work->variants[number];
            const cldf_status status = measure_variant(self, number);
            job_release(&item->problem);
            if (status != CLDF_OK)
                return cldf_fail(status, "%s: %s", item->label, cldf_last_error());
        }
        for (; self->decided < self->count; self->decided++)
            CLDF_TRY(decide(self, &self->contests[self->decided]));
        CLDF_TRY(find_knobs(self));
    }
    if (self->count == 0 && self->options.knobs != NULL)
        return cldf_invalid("these layers read no knob that matches --knob %s",
                            self->options.knobs);
    return CLDF_OK;
}

static void free_contests(const tuner *self)
{
    for (size_t i = 0; i < self->count; i++) {
        const contest *match = &self->contests[i];
        for (int choice = 0; match->candidates && choice < match->knob->choice_count; choice++)
            cldf_context_destroy(match->candidates[choice].ctx);
        free(match->candidates);
        free(match->read_by);
    }
}

cldf_status tuner_run(const workload *work, const session *device, tuner_options options)
{
    tuner self = {.work = work, .device = device, .options = options, .part = WHOLE};
    const cldf_status status = run_rounds(&self);
    free_contests(&self);
    return status;
}

void tuner_prebuild(const workload *work, const session *device, tuner_options options, share part)
{
    tuner self = {.work = work, .device = device, .options = options, .part = part};
    prebuild_workload(work, device->ctx, part);
    if (find_knobs(&self) == CLDF_OK)
        build_candidates(&self);
    free_contests(&self);
}

#include "self_test/self_test.h"

#include "base/dtype.h"
#include "ops/catalog.h"
#include "os/os.h"
#include "runtime/cache_entry.h"
#include "runtime/embedded.h"
#include "self_test/drivers.h"
#include "self_test/quiz.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A verdict is this, or what was wrong. */
#define PASSED "passed"
enum { TEXT_SIZE = 256 };

static const cldf_quiz_set *const quizzes[] = {
    [CLDF_OP_DEFORM_CONV] = &cldf_quiz_deform_conv,
    [CLDF_OP_MAX_POOL] = &cldf_quiz_max_pool,
    [CLDF_OP_DCN] = &cldf_quiz_dcn,
    [CLDF_OP_DEFORM_ATTN] = &cldf_quiz_deform_attn,
};

cldf_status cldf_self_test_is_due(const cldf_device *device, bool *due)
{
    const char *setting = cldf_getenv("CLDEFORM_SELF_TEST");
    if (!setting || !*setting) {
        *due = !cldf_driver_is_tested(device);
        return CLDF_OK;
    }
    *due = strcmp(setting, "1") == 0;
    if (*due || strcmp(setting, "0") == 0)
        return CLDF_OK;
    return cldf_invalid("CLDEFORM_SELF_TEST is \"%s\"; expected 0 for never, or 1 for every driver",
                        setting);
}

/* Marks every problem that the path accepts, up to the first wrong answer. */
static cldf_status pose_all(cldf_quiz *quiz, const cldf_quiz_set *set, char verdict[TEXT_SIZE])
{
    cldf_status outcome = CLDF_ERROR_UNSUPPORTED;
    for (int number = 0; number < set->count; number++) {
        cldf_quiz_clear(quiz);
        const cldf_status status = set->pose(quiz, number);
        if (status == CLDF_ERROR_UNSUPPORTED)
            continue;
        if (status != CLDF_OK || !cldf_quiz_mark(quiz, verdict, TEXT_SIZE))
            return status;
        outcome = CLDF_OK;
    }
    (void)snprintf(verdict, TEXT_SIZE, PASSED);
    return outcome;
}

static cldf_status examine(cldf_quiz *quiz, const cldf_trial *trial, char verdict[TEXT_SIZE])
{
    const cldf_quiz_set *set = quizzes[cldf_catalog_operator(trial->table)];
    quiz->launch.path = trial->path->name;
    quiz->launch.flags = trial->flags;
    const cldf_status status = pose_all(quiz, set, verdict);
    if (status != CLDF_ERROR_UNSUPPORTED || !(trial->flags & CLDF_DETERMINISTIC))
        return status;
    /* A path may offer determinism only for the gradients that the real call wants. */
    quiz->launch.flags &= ~(uint32_t)CLDF_DETERMINISTIC;
    return pose_all(quiz, set, verdict);
}

static cldf_status run_quiz(const cldf_context *ctx, const cldf_trial *trial,
                            char verdict[TEXT_SIZE])
{
    cldf_context examiner = *ctx;
    examiner.self_test = NULL;
    examiner.recordings = NULL;
    examiner.scratch_limit = 0;
    examiner.profiler.report = NULL;
    examiner.tuning.observe = NULL;
    examiner.logger.write = NULL;
    cldf_quiz *quiz = malloc(sizeof *quiz);
    if (!quiz)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the driver's self-test");
    quiz->ctx = &examiner;
    quiz->direction = trial->direction;
    quiz->dtype = cldf_dtype_is_float(trial->dtype) ? trial->dtype : CLDF_F32;
    cldf_status status = CLDF_BACKEND(ctx->backend, open_queue, false, &quiz->launch);
    if (status == CLDF_OK) {
        status = examine(quiz, trial, verdict);
        CLDF_BACKEND(ctx->backend, close_queue, &quiz->launch);
    }
    free(quiz);
    return status;
}

/* A stored verdict holds only for these kernels, under this tuning. */
static void describe_library(const cldf_tuning *tuning, char text[TEXT_SIZE])
{
    uint64_t hash =
        cldf_cache_hash(cldf_bytes_of(tuning->settings, tuning->count * sizeof *tuning->settings));
    for (size_t i = 0; i < cldf_source_count; i++)
        hash = hash * 31 +
               cldf_cache_hash(cldf_bytes_of(cldf_sources[i].text, strlen(cldf_sources[i].text)));
    (void)snprintf(text, TEXT_SIZE, "cldeform %x, kernels %" PRIx64, CLDF_VERSION, hash);
}

static bool take_verdict(void *verdict, cldf_bytes content)
{
    (void)snprintf(verdict, TEXT_SIZE, "%.*s", (int)content.size, (const char *)content.data);
    return true;
}

static cldf_status find_verdict(cldf_context *ctx, const cldf_trial *trial, const char *title,
                                char verdict[TEXT_SIZE])
{
    char library[TEXT_SIZE];
    describe_library(&ctx->tuning, library);
    const cldf_cache_name name = {title, library};
    if (cldf_disk_cache_load(&ctx->cache, name, take_verdict, verdict))
        return CLDF_OK;
    cldf_log(&ctx->logger, CLDF_LOG_INFO, "testing the driver: %s", title);
    CLDF_TRY(run_quiz(ctx, trial, verdict));
    cldf_disk_cache_store(&ctx->cache, name, cldf_bytes_of(verdict, strlen(verdict)));
    return CLDF_OK;
}

static cldf_status judge(cldf_context *ctx, const cldf_trial *trial, const char *title)
{
    const cldf_device *device = &ctx->device;
    const char *fault =
        cldf_driver_fault(device, cldf_catalog_operator(trial->table), trial->path->name);
    char verdict[TEXT_SIZE];
    if (!fault) {
        const cldf_status status = find_verdict(ctx, trial, title, verdict);
        if (status != CLDF_OK)
            return cldf_fail(status, "the self-test of the driver %s %s could not run: %s",
                             device->platform, device->driver, cldf_last_error());
        if (strcmp(verdict, PASSED) == 0)
            return CLDF_OK;
        fault = verdict;
    }
    return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                     "the driver %s %s cannot be trusted with the path \"%s\" of %s on %s: %s. "
                     "Use another driver or version",
                     device->platform, device->driver, trial->path->name,
                     trial->table->operator_name, device->name, fault);
}

cldf_status cldf_self_test(cldf_context *ctx, const cldf_trial *trial)
{
    char title[TEXT_SIZE], outcome[CLDF_MESSAGE_SIZE];
    (void)snprintf(title, sizeof title, "%s %s on the path \"%s\" in %s%s%s",
                   trial->table->operator_name, cldf_direction_name(trial->direction),
                   trial->path->name, cldf_dtype_name(trial->dtype),
                   trial->flags & CLDF_DETERMINISTIC ? ", deterministic" : "",
                   trial->flags & CLDF_ALLOW_TF32 ? ", with TF32 allowed" : "");
    /* The context remembers a status as one digit, followed by its message. */
    const char *known = cldf_memo_find(ctx->memo, title);
    if (known)
        return *known == '0' ? CLDF_OK : cldf_fail(*known - '0', "%s", known + 1);
    const cldf_status status = judge(ctx, trial, title);
    (void)snprintf(outcome, sizeof outcome, "%d%s", status, status ? cldf_last_error() : "");
    /* Other failures, such as a lack of memory, may pass. */
    if (status == CLDF_OK || status == CLDF_ERROR_UNSUPPORTED || status == CLDF_ERROR_BUILD)
        cldf_memo_add(ctx->memo, title, outcome);
    return status;
}

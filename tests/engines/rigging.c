/* Stands between the command and two of its functions, so that tests decide whether an engine is
 * fast and whether it is right.
 *
 * ENGINE_MS: the time of a call on matrix units. Any other takes 1 ms.
 * RIGHT_TEXT, WRONG_TEXT: kernels that hold the first get the second in its place. */
#include "../../tools/cli/measure.h"
#include "verify/allocate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cldf_status rigged_timing(verify_trial *trial, cldf_direction direction, double budget_ms,
                          timing *result) __asm__("__wrap_timing_calls");
cldf_status rigged_timing(verify_trial *trial, cldf_direction direction, double budget_ms,
                          timing *result)
{
    (void)budget_ms;
    CLDF_TRY(verify_trial_call(trial, NULL, direction));
    const char *engine_ms = getenv("ENGINE_MS");
    const bool on_units = strcmp(trial->reports[direction].path, "tensor") == 0;
    *result = (timing){.total_ms = on_units && engine_ms ? strtod(engine_ms, NULL) : 1};
    return VERIFY_DEVICE(&session, finish, &session.launch);
}

cldf_status real_source(const char *file, char **text) __asm__("__real_cldf_source_expand");
cldf_status rigged_source(const char *file, char **text) __asm__("__wrap_cldf_source_expand");
cldf_status rigged_source(const char *file, char **text)
{
    CLDF_TRY(real_source(file, text));
    const char *right = getenv("RIGHT_TEXT"), *wrong = getenv("WRONG_TEXT");
    const char *at = right && wrong ? strstr(*text, right) : NULL;
    if (!at)
        return CLDF_OK;
    const size_t size = strlen(*text) + strlen(wrong) + 1;
    char *changed = verify_allocate((int64_t)size, 1);
    snprintf(changed, size, "%.*s%s%s", (int)(at - *text), *text, wrong, at + strlen(right));
    free(*text);
    *text = changed;
    return CLDF_OK;
}

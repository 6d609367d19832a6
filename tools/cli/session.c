#include "session.h"

#include "backend/cuda/cuda.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int warnings;

const char *session_cache_dir(void)
{
    static char folder[PATH_MAX];
    const char *chosen = getenv("CLDEFORM_CACHE_DIR");
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    int length = 0;
    if (chosen)
        length = snprintf(folder, PATH_MAX, "%s", chosen);
    else if (cache_home && cache_home[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/cldeform", cache_home);
    else if (home && home[0])
        length = snprintf(folder, PATH_MAX, "%s/.cache/cldeform", home);
    return length > 0 && length < PATH_MAX ? folder : NULL;
}

int session_warnings(void)
{
    return warnings;
}

static void log_line(void *tracing, int32_t level, const char *line)
{
    warnings += level == CLDF_LOG_WARNING;
    if (level == CLDF_LOG_WARNING || tracing)
        command_say("%s%s", level == CLDF_LOG_WARNING ? "warning: " : "", line);
    else
        progress_show("%s", line);
}

bool session_is_cuda(const session_options *given)
{
    return given->backend && strcasecmp(given->backend, "cuda") == 0;
}

cldf_status session_check(const session_options *given)
{
    if (given->backend && !session_is_cuda(given) && strcasecmp(given->backend, "opencl") != 0)
        return cldf_invalid("--backend is \"%s\", but must be opencl or cuda", given->backend);
    CLDF_TRY(verify_profile_parse(given->profile, &(unsigned){0}));
    return option_bytes("--scratch-limit", given->scratch_limit, &(size_t){0});
}

static cldf_status find_cuda_device(const char *selector, int32_t *ordinal)
{
    int count = 0;
    int64_t number = 0;
    if (!selector || strcasecmp(selector, "gpu") == 0 ||
        option_integer("", selector, 0, INT32_MAX, &number) == CLDF_OK) {
        *ordinal = (int32_t)number;
        return CLDF_OK;
    }
    CLDF_TRY(cldf_cuda_device_count(&count));
    for (*ordinal = 0; *ordinal < count; ++*ordinal) {
        cldf_device device;
        CLDF_TRY(cldf_cuda_device_query(*ordinal, &device));
        for (const char *at = device.name; *at; at++)
            if (strncasecmp(at, selector, strlen(selector)) == 0)
                return CLDF_OK;
    }
    return cldf_fail(CLDF_ERROR_NO_DEVICE, "no CUDA device matches \"%s\"", selector);
}

cldf_status session_open(const session_options *given, bool quiet, verify_session *session)
{
    const int32_t usual = quiet ? CLDF_LOG_WARNING : CLDF_LOG_INFO;
    cldf_context_params params =
        CLDF_INIT(cldf_context_params, .log = log_line, .log_user = (void *)given->trace,
                  .log_level = given->trace ? CLDF_LOG_TRACE : usual,
                  .cache_dir = session_cache_dir(), .tuning_file = given->tuning);
    unsigned profile = 0;
    int32_t ordinal = 0;
    *session = (verify_session){0};
    CLDF_TRY(option_bytes("--scratch-limit", given->scratch_limit, &params.scratch_limit));
    CLDF_TRY(verify_profile_parse(given->profile, &profile));
    if (!session_is_cuda(given))
        return verify_session_open(given->device, &params, profile, session);
    CLDF_TRY(find_cuda_device(given->device, &ordinal));
    return verify_session_open_cuda(ordinal, &params, profile, session);
}

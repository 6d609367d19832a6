#include "command.h"

#include "backend/cuda/cuda.h"
#include "system/system.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

verify_session session;
int session_warnings;
static unsigned profile;
static size_t scratch_limit;

const char *session_cache_dir(void)
{
    static char folder[CLDF_PATH_SIZE];
    const char *chosen = getenv("CLDEFORM_CACHE_DIR");
    const int length = chosen ? snprintf(folder, sizeof folder, "%s", chosen)
                              : system_cache_folder(folder, sizeof folder);
    return length > 0 && length < CLDF_PATH_SIZE ? folder : NULL;
}

static void log_line(void *user, int32_t level, const char *line)
{
    (void)user;
    session_warnings += level == CLDF_LOG_WARNING;
    if (level == CLDF_LOG_WARNING || given.trace)
        say("%s%s", level == CLDF_LOG_WARNING ? "warning: " : "", line);
    else
        progress_show("%s", line);
}

bool session_is_cuda(void)
{
    return given.backend && strcasecmp(given.backend, "cuda") == 0;
}

void session_configure(void)
{
    if (given.backend && !session_is_cuda() && strcasecmp(given.backend, "opencl") != 0)
        option_refuse(&given.backend, "opencl or cuda");
    if (verify_profile_parse(given.as, &profile) != CLDF_OK)
        misuse("%s", cldf_last_error());
    if (!given.scratch_limit)
        return;
    static const char units[] = "KMG";
    char *rest = NULL;
    const long long count = strtoll(given.scratch_limit, &rest, 10);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (count < 1 || rest[unit != NULL] || (uint64_t)count >= (SIZE_MAX / 2) >> shift)
        option_refuse(&given.scratch_limit, "a size such as 65536, 512K, 64M or 2G");
    scratch_limit = (size_t)count << shift;
}

static cldf_status find_cuda_device(const char *selector, int32_t *ordinal)
{
    int count = 0;
    CLDF_TRY(cldf_cuda_device_count(&count));
    for (*ordinal = 0; *ordinal < count; ++*ordinal) {
        cldf_device device;
        CLDF_TRY(cldf_cuda_device_query(*ordinal, &device));
        char *end = NULL;
        if ((strtol(selector, &end, 10) == *ordinal && !*end) || strcasecmp(selector, "gpu") == 0)
            return CLDF_OK;
        for (const char *at = device.name; *end && *at; at++)
            if (strncasecmp(at, selector, strlen(selector)) == 0)
                return CLDF_OK;
    }
    return cldf_fail(CLDF_ERROR_NO_DEVICE, "no CUDA device matches \"%s\"", selector);
}

cldf_status session_open(bool quiet)
{
    const int32_t usual = quiet ? CLDF_LOG_WARNING : CLDF_LOG_INFO;
    const cldf_context_params params = CLDF_INIT(
        cldf_context_params, .log = log_line, .log_level = given.trace ? CLDF_LOG_TRACE : usual,
        .cache_dir = session_cache_dir(), .scratch_limit = scratch_limit,
        .tuning_file = given.tuning);
    if (!session_is_cuda())
        return verify_session_open(given.device, &params, profile, &session);
    int32_t ordinal = 0;
    CLDF_TRY(find_cuda_device(given.device ? given.device : "gpu", &ordinal));
    return verify_session_open_cuda(ordinal, &params, profile, &session);
}

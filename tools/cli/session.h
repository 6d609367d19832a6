/* Opens the device that the command line names, with its logging and disk cache. */
#ifndef CLDF_CLI_SESSION_H
#define CLDF_CLI_SESSION_H

#include "options.h"
#include "verify/session.h"

/* As typed. NULL: not given. */
typedef struct session_options {
    const char *backend, *device, *tuning, *scratch_limit, *trace, *profile;
} session_options;

/* Rows for a command's option table. */
/* clang-format off */
#define BACKEND_OPTION(text) {"--backend", "B", &(text), "opencl (default) or cuda", false}
#define SESSION_OPTIONS(given)                                                                     \
    BACKEND_OPTION((given).backend),                                                               \
    {"--device", "D", &(given).device, "gpu, cpu, a number from `info`, or part of a name", false},\
    {"--tuning", "FILE", &(given).tuning, "Load a file that `cldeform tune` wrote", false},        \
    {"--scratch-limit", "SIZE", &(given).scratch_limit, "Scratch per call, such as 256M", false},  \
    {"--trace", NULL, &(given).trace, "Log each kernel build, and each path tried", false},        \
    {"--as", "LIST", &(given).profile, "For tests: imitate another device, such as sm90", false}
/* clang-format on */

/* Finds the mistakes that need no device. */
cldf_status session_check(const session_options *given);
bool session_is_cuda(const session_options *given);
/* Unless quiet, builds show as progress. Close the session even after a failure. */
cldf_status session_open(const session_options *given, bool quiet, verify_session *session);
/* How many warnings the library has logged. */
int session_warnings(void);

/* $CLDEFORM_CACHE_DIR, or cldeform in the user's cache folder. NULL if the cache is off. */
const char *session_cache_dir(void);

#endif

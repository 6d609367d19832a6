#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[CLDF_MESSAGE_SIZE];

void cldf_set_error(const char *format, ...)
{
    char message[CLDF_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(last_error, message, strlen(message) + 1);
}

const char *cldf_last_error(void)
{
    return last_error;
}

const char *cldf_status_name(cldf_status status)
{
    static const char *const names[] = {
        "CLDF_OK",           "CLDF_ERROR_INVALID",   "CLDF_ERROR_UNSUPPORTED",
        "CLDF_ERROR_MEMORY", "CLDF_ERROR_SCRATCH",   "CLDF_ERROR_BUILD",
        "CLDF_ERROR_OPENCL", "CLDF_ERROR_NO_DEVICE", "CLDF_ERROR_CUDA",
    };
    return status >= 0 && (size_t)status < CLDF_COUNT(names) ? names[status] : "unknown status";
}

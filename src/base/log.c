#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void cldf_log(const cldf_logger *logger, int32_t level, const char *format, ...)
{
    if (!logger->write || level > logger->level)
        return;
    char line[CLDF_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    logger->write(logger->user, level, line);
}

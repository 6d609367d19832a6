/* Lines for the caller's log function. */
#ifndef CLDF_BASE_LOG_H
#define CLDF_BASE_LOG_H

#include "base/error.h"

typedef struct cldf_logger {
    int32_t level;
    void (*write)(void *user, int32_t level, const char *line); /* Or NULL. */
    void *user;
} cldf_logger;

void cldf_log(const cldf_logger *logger, int32_t level, const char *format, ...) CLDF_PRINTF(3);

#endif

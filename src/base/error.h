/* The per-thread message behind cldf_last_error. */
#ifndef CLDF_BASE_ERROR_H
#define CLDF_BASE_ERROR_H

#include "cldeform.h"

/* MinGW's stdio.h has C's own formats, but to its GCC `printf` means Microsoft's old ones. */
#if defined(__MINGW32__) && !defined(__clang__)
#define CLDF_PRINTF(format_at) __attribute__((format(gnu_printf, format_at, (format_at) + 1)))
#else
#define CLDF_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#endif
#define CLDF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { CLDF_MESSAGE_SIZE = 2048 };

/* The arguments may include cldf_last_error(), to wrap an earlier message. */
void cldf_set_error(const char *format, ...) CLDF_PRINTF(1);

/* Sets the message and yields status. A macro, so that static analysis sees the value. */
#define cldf_fail(status, ...) (cldf_set_error(__VA_ARGS__), (cldf_status)(status))
#define cldf_invalid(...) cldf_fail(CLDF_ERROR_INVALID, __VA_ARGS__)

/* Returns from the calling function if the expression fails. */
#define CLDF_TRY(expression)                                                                       \
    do {                                                                                           \
        const cldf_status tried = (expression);                                                    \
        if (tried != CLDF_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

#endif

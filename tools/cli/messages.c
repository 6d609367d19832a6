#include "command.h"

#include "files.h"
#include "system/system.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *command_name;

void progress_show(const char *format, ...)
{
    char line[80]; /* A line that wraps could not be erased. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (system_has_terminal())
        fprintf(stderr, "\r\033[K%.*s", (int)strcspn(line, "\n"), line);
}

void progress_clear(void)
{
    progress_show("%s", "");
}

void say(const char *format, ...)
{
    char line[2 * CLDF_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    progress_clear();
    fflush(stdout);
    fprintf(stderr, "cldeform: %s\n", line);
}

void leave(int exit_status)
{
    files_discard();
    verify_session_close(&session);
    progress_clear();
    if (exit_status == EXIT_USAGE && command_name)
        fprintf(stderr, "See `cldeform %s --help`.\n", command_name);
    const bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        say("standard output could not be written");
    exit(written ? exit_status : EXIT_FAILURE);
}

void require(cldf_status status)
{
    if (status != CLDF_OK)
        fail("%s", cldf_last_error());
}

#include "commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void progress_show(const char *format, ...)
{
    char line[80]; /* A line that wraps could not be erased. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const char *terminal = getenv("TERM");
    if (isatty(STDERR_FILENO) && (!terminal || strcmp(terminal, "dumb") != 0))
        fprintf(stderr, "\r\033[K%.*s", (int)strcspn(line, "\n"), line);
}

void progress_clear(void)
{
    progress_show("%s", "");
}

void command_say(const char *format, ...)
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

int command_finish(cldf_status status)
{
    progress_clear();
    if (status != CLDF_OK)
        command_say("%s", cldf_last_error());
    return status == CLDF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_misused(const char *command)
{
    command_say("%s\nSee `cldeform %s --help`.", cldf_last_error(), command);
    return EXIT_USAGE;
}

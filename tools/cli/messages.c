#include "command.h"

#include "files.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *program_name, *command_name;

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

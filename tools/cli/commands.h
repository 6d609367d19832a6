/* The commands, and what they print on standard error. */
#ifndef CLDF_CLI_COMMANDS_H
#define CLDF_CLI_COMMANDS_H

#include "base/error.h"

enum { EXIT_USAGE = 2 }; /* The command line itself is wrong. */

extern const char *program_name; /* As the command was started. */

/* argv[0] is the command's name, and the result is the process's exit status. */
int command_info(int argc, char **argv);
int command_run(int argc, char **argv);
int command_check(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_tune(int argc, char **argv);
int command_worker(int argc, char **argv);

/* Both print cldf_last_error() for a failure, and give the exit status. */
int command_finish(cldf_status status);
int command_misused(const char *command);

/* A line of its own, after the program's name. */
void command_say(const char *format, ...) CLDF_PRINTF(1);
/* One self-replacing status line, shown only on a terminal. Clear it before printing. */
void progress_show(const char *format, ...) CLDF_PRINTF(1);
void progress_clear(void);

#endif

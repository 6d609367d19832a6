/* What the commands share. A process runs one command on one device, so the options and the device
 * are globals, and a failure that nothing can work around ends the process where it is found. */
#ifndef CLDF_CLI_COMMAND_H
#define CLDF_CLI_COMMAND_H

#include "options.h"
#include "verify/session.h"

/* ---- The commands. Each returns only on success. ---- */

void command_info(void);
void command_check(void);
void command_bench(void);
void command_tune(void);
void command_report(void);
void command_worker(void);
/* It has options of its own, so it reads them itself. argv[0] is "run". */
void command_run(int argc, char **argv);

/* `cldeform REPORT_PART LOG COMMAND...` runs a command for `report`, and prints into the log. */
#define REPORT_PART "report-part"
void report_part_begin(const char *log);

/* ---- messages.c ---- */

enum { EXIT_USAGE = 2 };
extern const char *command_name; /* "run max-pool" */

/* Removes unfinished files and closes the device first. */
_Noreturn void leave(int exit_status);
/* A line on standard error. misuse is for a mistake on the command line. */
void say(const char *format, ...) CLDF_PRINTF(1);
#define fail(...) (say(__VA_ARGS__), leave(1))
#define misuse(...) (say(__VA_ARGS__), leave(EXIT_USAGE))
/* Fails with the library's message. */
void require(cldf_status status);
/* One self-replacing status line, shown only on a terminal. Clear it before printing. */
void progress_show(const char *format, ...) CLDF_PRINTF(1);
void progress_clear(void);

/* ---- session.c: the device that the options name ---- */

extern verify_session session;
extern int session_warnings; /* How many the library has logged. */

/* Finds the mistakes that need no device. */
void session_configure(void);
bool session_is_cuda(void);
/* Unless quiet, builds show as progress. */
cldf_status session_open(bool quiet);
/* $CLDEFORM_CACHE_DIR, or cldeform in the user's cache folder. NULL if the cache is off. */
const char *session_cache_dir(void);

#endif

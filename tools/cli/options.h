/* The options of all commands. One table drives both parsing and --help. */
#ifndef CLDF_CLI_OPTIONS_H
#define CLDF_CLI_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* As typed. NULL if not given, and "1" for a switch that is. */
extern struct given {
    const char *backend, *device, *tuning, *scratch_limit, *trace, *as, *path, *jobs;
    const char *layers, *replay, *set, *name, *dtype, *layout, *offsets, *batch_scale;
    const char *deterministic, *allow_tf32, *time, *out;
    const char *op, *quick, *random, *seed, *json, *profile, *list, *evidence, *knob, *verbose;
} given;

/* Commands, as bits. */
enum {
    INFO = 1,
    RUN = 2,
    CHECK = 4,
    BENCH = 8,
    TUNE = 16,
    REPORT = 32,
    WORKER = 64,
    REQUIRED = 128
};

typedef struct cli_option {
    char name[24];           /* "layers" */
    const char *placeholder; /* "FILE". NULL for a switch. */
    const char **value;
    unsigned takers; /* The commands that have it, and perhaps REQUIRED. */
    const char *help;
} cli_option;

enum { MAX_OPTIONS = 64, MAX_LIST = 16 };
extern cli_option options[MAX_OPTIONS]; /* Up to the first with no value. */

/* An underscore in name becomes a hyphen. */
void options_add(const char *name, const char *placeholder, const char **value, unsigned takers,
                 const char *help);
/* Ends the process after --help, which prints `about` and the options. */
void options_parse(unsigned command, const char *about, int argc, char **argv);

/* Words that repeat the given options that `command` takes, for a child process. */
typedef struct option_words {
    char flags[MAX_OPTIONS][32];
    const char *words[2 * MAX_OPTIONS]; /* Up to a NULL. */
} option_words;
/* Appends to the words that are there. */
void options_repeat(unsigned command, option_words *line);
/* Prints the command that replays a failed case, on this device and with these settings. */
void options_print_failure(const char *path, const char *case_text);

/* These take the address of a value, and end the process if it is wrong. */
_Noreturn void option_refuse(const char *const *value, const char *must_be);
int64_t option_integer(const char *const *value, int64_t low, int64_t high, int64_t fallback);
double option_positive(const char *const *value, double fallback);

typedef struct choice_list {
    int count;
    int64_t items[MAX_LIST];
} choice_list;
/* Words between commas, as indices into choices, which ends with NULL. */
choice_list option_choices(const char *const *value, const char *const *choices);

/* Whether text matches one of the shell patterns between commas. NULL matches everything. */
bool option_matches(const char *patterns, const char *text);

#endif

/* Command-line options: one table per command drives both parsing and --help. */
#ifndef CLDF_CLI_OPTIONS_H
#define CLDF_CLI_OPTIONS_H

#include "commands.h"

#include <stdbool.h>

enum { MAX_OPTIONS = 40, MAX_LIST = 16 };

typedef struct cli_option {
    const char *name;        /* "--layers" */
    const char *placeholder; /* "FILE". NULL for a switch. */
    const char **value;      /* Set if the option is given; a switch gets "1". */
    const char *help;
    bool required;
} cli_option;

typedef struct usage {
    const char *command; /* "run max-pool" */
    const char *summary;
    const char *examples;            /* Indented lines. */
    cli_option options[MAX_OPTIONS]; /* Up to the first with no name. */
} usage;

/* Returns false, with *exit_status set, after printing the help or a complaint. */
bool options_parse(const usage *about, int argc, char **argv, int *exit_status);

/* The readers below leave their results alone when text is NULL. name is for messages. */

cldf_status option_integer(const char *name, const char *text, int64_t low, int64_t high,
                           int64_t *value);
/* A positive number, which may have a fraction. */
cldf_status option_positive(const char *name, const char *text, double *value);
/* A positive size, with an optional K, M or G for powers of 1024. */
cldf_status option_bytes(const char *name, const char *text, size_t *bytes);

typedef struct choice_list {
    int count;
    int64_t items[MAX_LIST];
} choice_list;
/* Words between commas, as indices into choices, which ends with NULL. */
cldf_status option_choices(const char *name, const char *text, const char *const *choices,
                           choice_list *list);

/* Whether text matches one of the shell patterns between commas. NULL matches everything. */
bool option_matches(const char *patterns, const char *text);

#endif

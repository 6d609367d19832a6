#include "options.h"

#include "verify/case.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 256 }; /* getopt's code for the first option, past all short ones. */

static void print_help(const usage *about)
{
    printf("%s\n\nUsage: cldeform %s [OPTIONS]\n\nOptions:\n", about->summary, about->command);
    for (const cli_option *entry = about->options; entry->name; entry++)
        printf("  %s %-*s%s%s\n", entry->name, 21 - (int)strlen(entry->name),
               entry->placeholder ? entry->placeholder : "", entry->required ? "Required. " : "",
               entry->help);
    printf("\nExamples:\n%s", about->examples);
}

/* code is what getopt_long gave for word. */
static cldf_status take_option(const usage *about, int code, const char *word)
{
    const int known = code >= FIRST_CODE ? code : optopt;
    if (known < FIRST_CODE)
        return cldf_invalid("%s has no option \"%.*s\"", about->command, (int)strcspn(word, "="),
                            word);
    const cli_option *entry = &about->options[known - FIRST_CODE];
    if (*entry->value)
        return cldf_invalid("%s is given twice", entry->name);
    if (code == '?')
        return cldf_invalid("%s takes no value", entry->name);
    *entry->value = entry->placeholder ? optarg : "1";
    if (code == ':' || !**entry->value ||
        (!strchr(word, '=') && strncmp(*entry->value, "--", 2) == 0))
        return cldf_invalid("%s needs a value: %s %s", entry->name, entry->name,
                            entry->placeholder);
    return CLDF_OK;
}

static cldf_status take_options(const usage *about, int argc, char **argv, bool *help)
{
    struct option table[MAX_OPTIONS + 1] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; about->options[i].name; i++)
        table[i + 1] = (struct option){
            about->options[i].name + 2,
            about->options[i].placeholder ? required_argument : no_argument, NULL, FIRST_CODE + i};
    while (optind < argc) {
        const char *word = argv[optind];
        optopt = 0;
        const int code = getopt_long(argc, argv, "+:h", table, NULL);
        if ((*help = code == 'h'))
            return CLDF_OK;
        CLDF_TRY(take_option(about, code, word));
    }
    for (const cli_option *entry = about->options; entry->name; entry++)
        if (entry->required && !*entry->value)
            return cldf_invalid("%s is required", entry->name);
    return CLDF_OK;
}

bool options_parse(const usage *about, int argc, char **argv, int *exit_status)
{
    bool help = false;
    const cldf_status status = take_options(about, argc, argv, &help);
    if (help)
        print_help(about);
    *exit_status = status == CLDF_OK ? EXIT_SUCCESS : command_misused(about->command);
    return status == CLDF_OK && !help;
}

cldf_status option_integer(const char *name, const char *text, int64_t low, int64_t high,
                           int64_t *value)
{
    if (!text)
        return CLDF_OK;
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (*end || errno || *value < low || *value > high)
        return cldf_invalid("%s is \"%s\", but must be an integer from %" PRId64 " to %" PRId64,
                            name, text, low, high);
    return CLDF_OK;
}

cldf_status option_positive(const char *name, const char *text, double *value)
{
    if (!text)
        return CLDF_OK;
    char *end = NULL;
    *value = strtod(text, &end);
    if (*end || !isfinite(*value) || *value <= 0)
        return cldf_invalid("%s is \"%s\", but must be a number above 0", name, text);
    return CLDF_OK;
}

cldf_status option_bytes(const char *name, const char *text, size_t *bytes)
{
    if (!text)
        return CLDF_OK;
    static const char units[] = "KMG";
    char *rest = NULL;
    const long long count = strtoll(text, &rest, 10);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (count < 1 || rest[unit != NULL] || (uint64_t)count >= (SIZE_MAX / 2) >> shift)
        return cldf_invalid("%s is \"%s\", but must be a size such as 65536, 512K, 64M or 2G", name,
                            text);
    *bytes = (size_t)count << shift;
    return CLDF_OK;
}

cldf_status option_choices(const char *name, const char *text, const char *const *choices,
                           choice_list *list)
{
    if (!text)
        return CLDF_OK;
    for (list->count = 0; list->count < MAX_LIST; text += strcspn(text, ",") + 1) {
        const size_t length = strcspn(text, ",");
        if (verify_word_read(choices, text, length, &list->items[list->count++]) != CLDF_OK)
            return cldf_invalid("%s has \"%.*s\", but the choices are %s", name, (int)length, text,
                                cldf_last_error());
        if (!text[length])
            return CLDF_OK;
    }
    return cldf_invalid("%s has more than %d values", name, MAX_LIST);
}

bool option_matches(const char *patterns, const char *text)
{
    if (!patterns || strcmp(patterns, text) == 0)
        return true;
    while (*patterns) {
        char pattern[256];
        const size_t length = strcspn(patterns, ",");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, text, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ',');
    }
    return false;
}

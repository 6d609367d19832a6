#include "command.h"

#include "system/system.h"
#include "verify/case.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAYERS = CHECK | BENCH | TUNE, DEVICE = LAYERS | RUN | REPORT | WORKER };

struct given given;
cli_option options[MAX_OPTIONS] = {
    {"out", "DIR", &given.out, RUN | REQUIRED, "The folder for the results"},
    {"out", "FILE", &given.out, TUNE | REQUIRED, "Where to save the settings"},
    {"out", "FILE", &given.out, REPORT | REQUIRED, "Where to save the report"},
    {"knob", "LIST", &given.knob, TUNE, "Only these knobs; * matches any text"},
    {"verbose", NULL, &given.verbose, TUNE, "Print each layer's time under each choice"},
    {"op", "LIST", &given.op, CHECK, "Only these operators, as `info` lists them"},
    {"quick", NULL, &given.quick, CHECK, "Only the fixed cases that need few kernels"},
    {"random", "N", &given.random, CHECK, "N random cases in place of the fixed ones"},
    {"seed", "S", &given.seed, CHECK, "Another number gives other random cases (default 0)"},
    {"json", NULL, &given.json, BENCH, "Print a JSON list, with an object for each row"},
    {"profile", NULL, &given.profile, BENCH, "Add each kernel's launches, time and gaps"},
    {"list", NULL, &given.list, BENCH, "Only print the layers as they were read, as JSON"},
    {"evidence", "DIR", &given.evidence, BENCH, "Save the operands and samples of the results"},
    {"time", "MS", &given.time, BENCH | TUNE, "Time for a figure (default 20, or 300 on a CPU)"},
    {"layers", "FILE", &given.layers, LAYERS, "A table of layers"},
    {"case", "TEXT", &given.replay, LAYERS | REPORT, "One case, as a failed check prints it"},
    {"set", "LIST", &given.set, LAYERS, "Only the layers of these sets; * matches any text"},
    {"name", "LIST", &given.name, LAYERS, "Only the layers with these names"},
    {"dtype", "LIST", &given.dtype, LAYERS, "f32, f16, bf16, f64; for pooling also i8 ... u64"},
    {"dtype", "T", &given.dtype, RUN, "Compute in this type (default: the input's)"},
    {"layout", "LIST", &given.layout, LAYERS, "nchw, nhwc"},
    {"offsets", "LIST", &given.offsets, LAYERS,
     "normal (default), zero, smooth, wide, one-pixel, scrambled"},
    {"batch-scale", "X", &given.batch_scale, LAYERS, "Multiply each batch size, and round up"},
    {"deterministic", NULL, &given.deterministic, LAYERS, "Ask for the same bits on every run"},
    {"allow-tf32", NULL, &given.allow_tf32, LAYERS, "Let f32 products round their factors to TF32"},
    {"jobs", "N", &given.jobs, LAYERS | REPORT, "Processes that build kernels at once"},
    {"path", "P", &given.path, LAYERS | RUN, "This path: portable, neutral, or one from `info`"},
    {"backend", "B", &given.backend, DEVICE | INFO, "opencl (default) or cuda"},
    {"device", "D", &given.device, DEVICE, "gpu, cpu, a number from `info`, or part of a name"},
    {"tuning", "FILE", &given.tuning, DEVICE, "Load a file that `cldeform tune` wrote"},
    {"scratch-limit", "SIZE", &given.scratch_limit, DEVICE, "Scratch per call, such as 256M"},
    {"trace", NULL, &given.trace, DEVICE, "Log each kernel build, and each path skipped or chosen"},
    {"as", "LIST", &given.as, DEVICE | INFO,
     "For tests: make the device look like another, such as sm90"},
};

void options_add(const char *name, const char *placeholder, const char **value, unsigned takers,
                 const char *help)
{
    static int added;
    memmove(&options[added + 1], &options[added], (MAX_OPTIONS - 1 - added) * sizeof *options);
    options[added] = (cli_option){"", placeholder, value, takers, help};
    for (int i = 0; name[i]; i++)
        options[added].name[i] = (char)(name[i] == '_' ? '-' : name[i]);
    added++;
}

static _Noreturn void print_help(unsigned command, const char *about)
{
    printf("Usage: cldeform %s [OPTIONS]\n\n%s\nOptions:\n", command_name, about);
    for (const cli_option *o = options; o->value; o++)
        if (o->takers & command)
            printf("  --%s %-*s%s%s\n", o->name, 19 - (int)strlen(o->name),
                   o->placeholder ? o->placeholder : "", o->takers & REQUIRED ? "Required. " : "",
                   o->help);
    leave(EXIT_SUCCESS);
}

/* A word names an option in full, or by a start that no other shares. NULL stands for --help. */
static const cli_option *find_option(unsigned command, const char *word)
{
    if (strncmp(word, "-h", 2) == 0)
        return NULL;
    const size_t end = strcspn(word, "=");
    const size_t length = strncmp(word, "--", 2) == 0 ? end - 2 : 0;
    const cli_option *found = NULL;
    int count = length && !word[end] && strncmp("help", word + 2, length) == 0;
    for (const cli_option *o = options; length && o->value; o++) {
        if (!(o->takers & command) || strncmp(o->name, word + 2, length) != 0)
            continue;
        if (!o->name[length])
            return o;
        found = o;
        count++;
    }
    if (count != 1)
        misuse("%s has no option \"%.*s\"", command_name, (int)end, word);
    return found;
}

/* `next` is the following word, or NULL. Returns whether that was the value. */
static bool take_option(const cli_option *entry, const char *word, const char *next)
{
    const char *equals = strchr(word, '=');
    if (*entry->value)
        misuse("--%s is given twice", entry->name);
    if (equals && !entry->placeholder)
        misuse("--%s takes no value", entry->name);
    const char *value = *entry->value = !entry->placeholder ? "1" : equals ? equals + 1 : next;
    if (!value || !*value || (!equals && strncmp(value, "--", 2) == 0))
        misuse("--%s needs a value: --%s %s", entry->name, entry->name, entry->placeholder);
    return entry->placeholder && !equals;
}

void options_parse(unsigned command, const char *about, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const cli_option *entry = find_option(command, argv[i]);
        if (!entry)
            print_help(command, about);
        i += take_option(entry, argv[i], argv[i + 1]);
    }
    for (const cli_option *o = options; o->value; o++)
        if (o->takers & command && o->takers & REQUIRED && !*o->value)
            misuse("--%s is required", o->name);
    session_configure();
}

void options_repeat(unsigned command, option_words *line)
{
    const char **next = line->words;
    while (*next)
        next++;
    for (int i = 0; options[i].value; i++) {
        if (!(options[i].takers & command) || !*options[i].value)
            continue;
        snprintf(line->flags[i], sizeof line->flags[i], "--%.23s", options[i].name);
        *next++ = line->flags[i];
        if (options[i].placeholder)
            *next++ = *options[i].value;
    }
}

/* As a shell would read it back. */
static void print_option(const char *name, const char *text)
{
    const bool plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789KMG,./_-")];
    char *quoted = system_quote(text);
    printf(" --%s %s", name, plain ? text : quoted);
    free(quoted);
}

void options_print_failure(const char *path, const char *case_text)
{
    printf("FAILED: cldeform check");
    for (const cli_option *o = options; o->value; o++)
        if (o->takers & WORKER && o->placeholder && *o->value)
            print_option(o->name, *o->value);
    print_option("path", path);
    print_option("case", case_text);
    putchar('\n');
}

static const char *name_of(const char *const *value)
{
    const cli_option *entry = options;
    while (entry->value != value)
        entry++;
    return entry->name;
}

void option_refuse(const char *const *value, const char *must_be)
{
    misuse("--%s is \"%s\", but must be %s", name_of(value), *value, must_be);
}

int64_t option_integer(const char *const *value, int64_t low, int64_t high, int64_t fallback)
{
    char *end = NULL;
    const int64_t number = *value ? strtoll(*value, &end, 10) : fallback;
    if (*value && (*end || number < low || number > high))
        misuse("--%s is \"%s\", but must be an integer from %" PRId64 " to %" PRId64,
               name_of(value), *value, low, high);
    return number;
}

double option_positive(const char *const *value, double fallback)
{
    char *end = NULL;
    const double number = *value ? strtod(*value, &end) : fallback;
    if (*value && (*end || !isfinite(number) || number <= 0))
        option_refuse(value, "a number above 0");
    return number;
}

choice_list option_choices(const char *const *value, const char *const *choices)
{
    choice_list list = {0};
    for (const char *word = *value; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        const size_t length = strcspn(word, ",");
        if (list.count == MAX_LIST)
            misuse("--%s has more than %d values", name_of(value), MAX_LIST);
        if (verify_word_read(choices, word, length, &list.items[list.count++]) != CLDF_OK)
            misuse("--%s has \"%.*s\", but the choices are %s", name_of(value), (int)length, word,
                   cldf_last_error());
    }
    return list;
}

bool option_matches(const char *patterns, const char *text)
{
    if (!patterns || strcmp(patterns, text) == 0)
        return true;
    while (*patterns) {
        char pattern[256];
        const size_t length = strcspn(patterns, ",");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (system_matches(pattern, text))
            return true;
        patterns += length + (patterns[length] == ',');
    }
    return false;
}

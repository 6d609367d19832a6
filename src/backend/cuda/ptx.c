#include "backend/cuda/ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REGISTER "%envreg"
#define ENTRY ".entry "
#define FUNCTION ".func "
#define TARGET "\n.target sm_"
#define RETURN "\tret;"

enum { EARLY_TARGET = 90 };

#define NEW_PARAMETER ".param .u32 cldf_step,"
#define LOAD_STEP                                                                                  \
    "{.reg .pred p; .reg .u32 step, joins, group;\n"                                               \
    "ld.param.u32 step, [cldf_step]; and.b32 joins, step, 1;\n"
/* The first kernel of a step waits for the one before it, and only then lets the next one start. So
 * the others of its step need not wait. The last lets nothing start before it ends: the work-groups
 * of a waiting kernel would crowd onto the first compute units that become free.
 *
 * The loop never repeats. It keeps the assembler from moving read-only loads ahead of the wait. */
static const char prologue[] =
    LOAD_STEP "WAIT: setp.eq.u32 p, joins, 0; @p griddepcontrol.wait;\n"
              "setp.gt.u32 p, step, 3; @p bra.uni WAIT;\n"
              "setp.ge.u32 p, step, 2; @p griddepcontrol.launch_dependents;}\n";
/* The next step waits only for the last kernel, so none may end before its predecessor. */
static const char epilogue[] =
    LOAD_STEP "mov.u32 group, %ctaid.x; setp.lt.u32 p, group, joins; @p griddepcontrol.wait;}\n";

/* The declaration ".shared .align A .b8 NAME[BYTES];" inside a kernel. */
typedef struct large_array {
    const char *entry_line; /* Of its kernel. */
    const char *start, *bracket, *end;
} large_array;

static const char *line_start(const char *text, const char *at)
{
    while (at > text && at[-1] != '\n')
        at--;
    return at;
}

static const char *last_entry_before(const char *ptx, const char *place)
{
    const char *last = NULL;
    for (const char *at = strstr(ptx, ENTRY); at && at < place; at = strstr(at + 1, ENTRY))
        last = at;
    return last;
}

static cldf_status find_large_array(const char *ptx, large_array *array, cldf_launchable_ptx *out)
{
    static const char declaration[] = ".shared .align ";
    for (const char *at = strstr(ptx, declaration); at; at = strstr(at + 1, declaration)) {
        const char *bracket = at + strcspn(at, "[;\n");
        const long bytes = *bracket == '[' ? strtol(bracket + 1, NULL, 10) : 0;
        if (bytes <= CLDF_STATIC_SHARED_BYTES)
            continue;
        const char *entry = last_entry_before(ptx, at);
        if (array->start || !entry)
            return cldf_fail(CLDF_ERROR_BUILD, "only one local array, inside a kernel, may have "
                                               "more than 48 KiB on CUDA");
        *array = (large_array){line_start(ptx, entry), at, bracket, at + strcspn(at, "\n")};
        out->dynamic_bytes = (unsigned)bytes;
        const char *name = entry + strlen(ENTRY);
        (void)snprintf(out->dynamic_kernel, sizeof out->dynamic_kernel, "%.*s",
                       (int)strcspn(name, "( \n"), name);
    }
    return CLDF_OK;
}

/* OpenCL passes its launch in registers that CUDA leaves unset: 0 to 2 hold the first group's
 * number, 3 to 5 the global offset, and 6 to 8 the number of groups. */
static const char *replacement_for(long number)
{
    static const char *const texts[] = {"0", "0",         "0",         "0",        "0",
                                        "0", "%nctaid.x", "%nctaid.y", "%nctaid.z"};
    return number >= 0 && (size_t)number < CLDF_COUNT(texts) ? texts[number] : NULL;
}

static bool starts_with(const char *text, const char *start)
{
    return *text == *start && strncmp(text, start, strlen(start)) == 0;
}

static size_t count_of(const char *ptx, const char *word)
{
    size_t count = 0;
    for (const char *at = strstr(ptx, word); at; at = strstr(at + 1, word))
        count++;
    return count;
}

/* A kernel that left by any other way would skip the epilogue. */
static bool can_start_early(const char *ptx)
{
    const char *target = strstr(ptx, TARGET);
    return target && strtol(target + strlen(TARGET), NULL, 10) >= EARLY_TARGET &&
           count_of(ptx, "ret;") == count_of(ptx, "\n" RETURN) && !strstr(ptx, "exit;");
}

typedef enum kernel_part { OUTSIDE, NAME, PARAMETERS, BODY } kernel_part;

/* What to put ahead of the text at `at`, which follows the character `last`. */
static const char *addition_for(kernel_part *part, char last, const char *at)
{
    if (starts_with(at, ENTRY) || starts_with(at, FUNCTION))
        *part = starts_with(at, ENTRY) ? NAME : OUTSIDE;
    if (*part == NAME && last == '(') {
        *part = PARAMETERS;
        return NEW_PARAMETER;
    }
    if (*part == PARAMETERS && last == '{') {
        *part = BODY;
        return prologue;
    }
    return *part == BODY && starts_with(at, RETURN) ? epilogue : NULL;
}

cldf_status cldf_ptx_adapt(const char *ptx, bool may_start_early, cldf_launchable_ptx *out)
{
    *out = (cldf_launchable_ptx){.starts_early = may_start_early && can_start_early(ptx)};
    large_array array = {0};
    CLDF_TRY(find_large_array(ptx, &array, out));
    /* No replacement doubles the length of what it replaces. */
    char *to = out->text =
        malloc(2 * strlen(ptx) + count_of(ptx, ENTRY) * (sizeof NEW_PARAMETER + sizeof prologue) +
               count_of(ptx, RETURN) * sizeof epilogue + 1);
    if (!to)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program's PTX");
    kernel_part part = OUTSIDE;
    for (const char *from = ptx; *from;) {
        const char *added =
            out->starts_early && from > ptx ? addition_for(&part, from[-1], from) : NULL;
        if (added)
            to += sprintf(to, "%s", added);
        if (from == array.entry_line)
            to += sprintf(to, ".extern %.*s[];\n", (int)(array.bracket - array.start), array.start);
        if (from == array.start) {
            from = array.end;
        } else if (starts_with(from, REGISTER)) {
            char *end;
            const long number = strtol(from + strlen(REGISTER), &end, 10);
            const char *text = replacement_for(number);
            if (!text)
                return cldf_fail(CLDF_ERROR_BUILD, "the PTX reads %s%ld, which CUDA does not set",
                                 REGISTER, number);
            to += sprintf(to, "%s", text);
            from = end;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    return CLDF_OK;
}

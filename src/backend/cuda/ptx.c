#include "backend/cuda/ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REGISTER "%envreg"
#define ENTRY ".entry "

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

cldf_status cldf_ptx_adapt(const char *ptx, cldf_launchable_ptx *out)
{
    *out = (cldf_launchable_ptx){0};
    large_array array = {0};
    CLDF_TRY(find_large_array(ptx, &array, out));
    /* No replacement doubles the length of what it replaces. */
    char *to = out->text = malloc(2 * strlen(ptx) + 1);
    if (!to)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program's PTX");
    for (const char *from = ptx; *from;) {
        if (from == array.entry_line)
            to += sprintf(to, ".extern %.*s[];\n", (int)(array.bracket - array.start), array.start);
        if (from == array.start) {
            from = array.end;
        } else if (*from == '%' && strncmp(from, REGISTER, strlen(REGISTER)) == 0) {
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

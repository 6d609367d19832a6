#include "runtime/spec.h"

#include <stdio.h>
#include <string.h>

void cldf_define(cldf_spec *spec, const char *name, int64_t value)
{
    if (spec->define_count < CLDF_MAX_DEFINES)
        spec->defines[spec->define_count] = (struct cldf_define){name, (int)value};
    spec->define_count++;
}

/* Covers only the numbers, which is enough to tell most programs apart and costs little. */
uint64_t cldf_spec_hash(const cldf_spec *spec)
{
    uint64_t hash = strlen(spec->file);
    for (int i = 0; i < spec->define_count; i++)
        hash = (hash ^ (uint32_t)spec->defines[i].value) * 0x100000001b3U + 1;
    return hash ^ hash >> 32U;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || strcmp(a, b) == 0;
}

bool cldf_spec_equals(const cldf_spec *a, const cldf_spec *b)
{
    if (a->define_count != b->define_count || a->language != b->language ||
        a->register_limit != b->register_limit || !same_text(a->file, b->file))
        return false;
    for (int i = 0; i < a->define_count; i++)
        if (a->defines[i].value != b->defines[i].value ||
            !same_text(a->defines[i].name, b->defines[i].name))
            return false;
    return true;
}

void cldf_spec_options(const cldf_spec *spec, char options[CLDF_OPTIONS_SIZE])
{
    const int language = spec->language ? spec->language : 120;
    /* Some drivers print warnings to the host program's terminal, hence -w. */
    (void)snprintf(options, CLDF_OPTIONS_SIZE, "-cl-std=CL%d.%d -w", language / 100,
                   language / 10 % 10);
    for (int i = 0; i < spec->define_count; i++) {
        const size_t used = strlen(options);
        (void)snprintf(options + used, CLDF_OPTIONS_SIZE - used, " -D%s=%d", spec->defines[i].name,
                       spec->defines[i].value);
    }
    const size_t used = strlen(options);
    if (spec->register_limit)
        (void)snprintf(options + used, CLDF_OPTIONS_SIZE - used, " -cl-nv-maxrregcount=%d",
                       spec->register_limit);
}

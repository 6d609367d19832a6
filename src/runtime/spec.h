/* The name of a program: an embedded .cl file and a set of macros. */
#ifndef CLDF_RUNTIME_SPEC_H
#define CLDF_RUNTIME_SPEC_H

#include <stdbool.h>
#include <stdint.h>

enum { CLDF_MAX_DEFINES = 48, CLDF_OPTIONS_SIZE = 64 + CLDF_MAX_DEFINES * 48 };

/* Strings are static. Macros never depend on N, H or W, beyond a small fixed set of variants, so
 * that the number of programs stays bounded. */
typedef struct cldf_spec {
    const char *file;   /* Under cl/, such as "prims/fill.cl". */
    int language;       /* OpenCL C version times 100. 0: 120. */
    int register_limit; /* Per work-item, for NVIDIA's compiler only. 0: none. */
    int define_count;
    struct cldf_define {
        const char *name;
        int value;
    } defines[CLDF_MAX_DEFINES];
} cldf_spec;

/* Adds -Dname=value. More than CLDF_MAX_DEFINES make the build fail. */
void cldf_define(cldf_spec *spec, const char *name, int64_t value);

/* These take a spec whose macros all fit. */
uint64_t cldf_spec_hash(const cldf_spec *spec);
bool cldf_spec_equals(const cldf_spec *a, const cldf_spec *b);
void cldf_spec_options(const cldf_spec *spec, char options[CLDF_OPTIONS_SIZE]);

#endif

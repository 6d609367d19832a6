/* Tuning settings as text. Version 1:
 *
 *     cldeform-tuning 1
 *     device: the name of the device that was measured
 *     knob.name = 64 8 0 0
 *
 * Blank lines and lines that start with # mean nothing. Missing values are 0. Names are kept even
 * if no knob has them, so that one file serves older and newer libraries. */
#ifndef CLDF_RUNTIME_TUNING_FILE_H
#define CLDF_RUNTIME_TUNING_FILE_H

#include "runtime/tuning.h"

#define CLDF_TUNING_MAGIC "cldeform-tuning"

/* Both add to *tuning, which the caller frees even after a failure. text needs no terminator. */
cldf_status cldf_tuning_parse(cldf_tuning *tuning, const char *text, size_t size);
cldf_status cldf_tuning_load(cldf_tuning *tuning, const char *path);
/* Whether the file named another device than this. */
bool cldf_tuning_is_foreign(const cldf_tuning *tuning, const char *device_name);

/* *text is terminated, and the caller frees it. */
cldf_status cldf_tuning_format(const cldf_tuning *tuning, const char *device_name, char **text);

#endif

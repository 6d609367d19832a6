/* Whole files in, and files out by rename. */
#ifndef CLDF_CLI_FILES_H
#define CLDF_CLI_FILES_H

#include "cldeform.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Pipes work too. Refuses more than limit bytes. On success the caller frees *bytes. */
cldf_status file_read(const char *path, size_t limit, char **bytes, size_t *size);
/* Creates the parents too. */
cldf_status file_make_folder(const char *path);
/* Whether both exist and are one file. */
bool file_is_same(const char *a, const char *b);

/* A file that grows under a temporary name. Whatever is at path stays whole until the commit. */
typedef struct pending_file {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX];
} pending_file;

/* folder may be NULL. */
cldf_status pending_open(pending_file *file, const char *folder, const char *name);
/* Closes the stream, and reports any failed write. */
cldf_status pending_close(pending_file *file);
cldf_status pending_commit(pending_file *file);
/* Call last in every case. Accepts a zeroed struct. */
void pending_discard(pending_file *file);

#endif

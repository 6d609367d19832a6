/* Whole files in, and files out by rename. A failure ends the process. */
#ifndef CLDF_CLI_FILES_H
#define CLDF_CLI_FILES_H

#include <stdio.h>

/* Pipes work too. Refuses more than limit bytes. The caller frees the result. */
char *file_read(const char *path, size_t limit, size_t *size);

/* A file that grows under a temporary name, in a folder that is made if need be, or with NULL at
 * `name` itself. Whatever is there stays whole until all such files are committed. */
FILE *file_create(const char *folder, const char *name);
void files_commit(void);
void files_discard(void);
/* Finds out before a long job whether --out can be saved. It may replace only a file of its own
 * kind, which starts with `magic`. */
void file_check_destination(const char *path, const char *magic, const char *kind);

#endif

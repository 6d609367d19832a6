/* The files of a disk cache's folder: their names, and which of them give way. */
#ifndef CLDF_RUNTIME_CACHE_FOLDER_H
#define CLDF_RUNTIME_CACHE_FOLDER_H

#include "os/os.h"

#include <stdbool.h>

/* Names the file of the key with this hash. False if that is too long. */
bool cldf_cache_folder_path(const char *folder, uint64_t hash, char path[CLDF_PATH_SIZE]);

/* Removes the entries that were used longest ago, except `kept`, until the rest fit limit. Only a
 * file with an entry's name and tag counts, or is removed. Other processes may be doing the same.
 * Returns 0 or an errno value. */
int cldf_cache_folder_shrink(const char *folder, uint64_t limit, uint64_t kept);

#endif

/* What was worked out for one device and driver, such as a program's binary, with a file for each.
 * Processes may share the folder. */
#ifndef CLDF_RUNTIME_DISK_CACHE_H
#define CLDF_RUNTIME_DISK_CACHE_H

#include "base/bytes.h"
#include "base/log.h"
#include "runtime/device.h"

typedef struct cldf_disk_cache {
    char *folder;   /* NULL: nothing is found or stored. */
    uint64_t limit; /* Bytes of all the entries in the folder, whoever made them. */
    const cldf_device *device;
    const cldf_logger *logger;
} cldf_disk_cache;

/* With the device's description, all that an entry depends on. */
typedef struct cldf_cache_name {
    const char *title, *body;
} cldf_cache_name;

/* Shows the entry to `take`, and says whether it was taken. Warns of an entry that is damaged,
 * foreign or not taken. */
bool cldf_disk_cache_load(const cldf_disk_cache *cache, cldf_cache_name name,
                          bool (*take)(void *user, cldf_bytes content), void *user);
/* Creates the folder if need be, and removes the least recently used entries beyond the limit. On
 * failure, warns and says false. content is not empty. */
bool cldf_disk_cache_store(const cldf_disk_cache *cache, cldf_cache_name name, cldf_bytes content);

#endif

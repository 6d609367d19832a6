#include "runtime/disk_cache.h"

#include "os/os.h"
#include "runtime/cache_entry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_SIZE = 4096, MAX_ENTRY_SIZE = 1 << 28 };

/* An entry's bytes, with the key in place, and its file. */
typedef struct draft {
    char path[PATH_SIZE];
    unsigned char *entry;
    cldf_bytes key;
} draft;

/* Leaves room for content after the key. Returns 0 or an errno value; the caller frees the entry
 * either way. */
static int begin_entry(const cldf_disk_cache *cache, cldf_cache_name name, size_t room, draft *out)
{
    const cldf_device *device = cache->device;
    const char *parts[] = {device->platform, device->name, device->version,
                           device->driver,   name.title,   name.body};
    size_t key_size = 0;
    for (size_t i = 0; i < CLDF_COUNT(parts); i++)
        key_size += strlen(parts[i]) + 1;
    const size_t size = CLDF_CACHE_HEADER_SIZE + key_size + room;
    out->entry = size <= MAX_ENTRY_SIZE ? malloc(size) : NULL;
    if (!out->entry)
        return size <= MAX_ENTRY_SIZE ? ENOMEM : EFBIG;
    unsigned char *next = out->entry + CLDF_CACHE_HEADER_SIZE;
    out->key = (cldf_bytes){next, key_size};
    for (size_t i = 0; i < CLDF_COUNT(parts); i++) {
        const size_t part_size = strlen(parts[i]) + 1;
        memcpy(next, parts[i], part_size);
        next += part_size;
    }
    const int length = snprintf(out->path, PATH_SIZE, "%s/%016" PRIx64 ".bin", cache->folder,
                                cldf_cache_hash(out->key));
    return length < PATH_SIZE ? 0 : ENAMETOOLONG;
}

bool cldf_disk_cache_load(const cldf_disk_cache *cache, cldf_cache_name name,
                          bool (*take)(void *user, cldf_bytes content), void *user)
{
    if (!cache->folder)
        return false;
    draft wanted;
    unsigned char *stored = NULL;
    size_t size = 0;
    bool taken = false;
    if (begin_entry(cache, name, 0, &wanted) == 0 &&
        cldf_file_read(wanted.path, MAX_ENTRY_SIZE, &stored, &size) == 0) {
        cldf_bytes content;
        taken = cldf_cache_entry_parse((cldf_bytes){stored, size}, wanted.key, &content) &&
                take(user, content);
        if (!taken)
            cldf_log(cache->logger, CLDF_LOG_WARNING, "rebuilding the unusable cache entry %s",
                     wanted.path);
    }
    free(stored);
    free(wanted.entry);
    return taken;
}

bool cldf_disk_cache_store(const cldf_disk_cache *cache, cldf_cache_name name, cldf_bytes content)
{
    if (!cache->folder)
        return false;
    draft made;
    int error = begin_entry(cache, name, content.size, &made);
    if (error == 0) {
        const size_t content_at = CLDF_CACHE_HEADER_SIZE + made.key.size;
        memcpy(made.entry + content_at, content.data, content.size);
        cldf_cache_entry_seal(made.entry, made.key.size, content.size);
        error = cldf_file_replace(made.path, (cldf_bytes){made.entry, content_at + content.size});
    }
    if (error != 0)
        cldf_log(cache->logger, CLDF_LOG_WARNING, "an entry was not cached in %s: %s",
                 cache->folder, cldf_errno_text(error).text);
    free(made.entry);
    return error == 0;
}

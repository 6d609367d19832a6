#include "runtime/disk_cache.h"

#include "runtime/cache_entry.h"
#include "runtime/cache_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRY_SIZE = 1 << 28 };

/* An entry's bytes, with the key in place, and its file. */
typedef struct draft {
    uint64_t hash;
    char path[CLDF_PATH_SIZE];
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
    out->hash = cldf_cache_hash(out->key);
    return cldf_cache_folder_path(cache->folder, out->hash, out->path) ? 0 : ENAMETOOLONG;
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
        /* The file's time is that of its last use. In a read-only cache it stays as it is. */
        if (taken)
            (void)cldf_file_touch(wanted.path);
        else
            cldf_log(cache->logger, CLDF_LOG_WARNING, "rebuilding the unusable cache entry %s",
                     wanted.path);
    }
    free(stored);
    free(wanted.entry);
    return taken;
}

static bool warn_of(const cldf_disk_cache *cache, const char *what, int error)
{
    if (error != 0)
        cldf_log(cache->logger, CLDF_LOG_WARNING, "%s in %s: %s", what, cache->folder,
                 cldf_errno_text(error).text);
    return error != 0;
}

static bool write_entry(const cldf_disk_cache *cache, const draft *made, cldf_bytes content)
{
    const size_t content_at = CLDF_CACHE_HEADER_SIZE + made->key.size;
    const cldf_bytes whole = {made->entry, content_at + content.size};
    if (whole.size > cache->limit) {
        cldf_log(cache->logger, CLDF_LOG_WARNING,
                 "an entry of %zu bytes was not cached in %s: cache_limit is %" PRIu64, whole.size,
                 cache->folder, cache->limit);
        return false;
    }
    memcpy(made->entry + content_at, content.data, content.size);
    cldf_cache_entry_seal(made->entry, made->key.size, content.size);
    if (warn_of(cache, "an entry was not cached", cldf_file_replace(made->path, whole)))
        return false;
    warn_of(cache, "old entries were not removed",
            cldf_cache_folder_shrink(cache->folder, cache->limit, made->hash));
    return true;
}

bool cldf_disk_cache_store(const cldf_disk_cache *cache, cldf_cache_name name, cldf_bytes content)
{
    if (!cache->folder)
        return false;
    draft made;
    const int error = begin_entry(cache, name, content.size, &made);
    const bool stored =
        !warn_of(cache, "an entry was not cached", error) && write_entry(cache, &made, content);
    free(made.entry);
    return stored;
}

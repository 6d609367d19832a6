#include "runtime/recording_cache.h"

#include "base/error.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = 4 };

typedef struct entry {
    cldf_recording *recording;
    uint64_t last_use;
    size_t bytes, part_sizes[PARTS];
    unsigned char key[];
} entry;

/* The hashes lie side by side, so that a search reads few cache lines. */
struct cldf_recording_cache {
    cldf_lock lock;
    size_t count, bytes;
    uint64_t clock;
    uint64_t hashes[CLDF_KEPT_RECORDINGS];
    entry *entries[CLDF_KEPT_RECORDINGS];
};

cldf_status cldf_recording_cache_create(cldf_recording_cache **cache)
{
    *cache = calloc(1, sizeof **cache);
    if (!*cache)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context's recordings");
    cldf_lock_init(&(*cache)->lock);
    return CLDF_OK;
}

static void drop(cldf_recording_cache *cache, size_t index)
{
    entry *dropped = cache->entries[index];
    cache->count--;
    cache->entries[index] = cache->entries[cache->count];
    cache->hashes[index] = cache->hashes[cache->count];
    cache->bytes -= dropped->bytes;
    cldf_recording_release(dropped->recording);
    free(dropped);
}

void cldf_recording_cache_clear(cldf_recording_cache *cache)
{
    cldf_lock_acquire(&cache->lock);
    while (cache->count > 0)
        drop(cache, cache->count - 1);
    cldf_lock_release(&cache->lock);
}

void cldf_recording_cache_destroy(cldf_recording_cache *cache)
{
    if (!cache)
        return;
    cldf_recording_cache_clear(cache);
    cldf_lock_destroy(&cache->lock);
    free(cache);
}

static cldf_bytes part_of(const cldf_recording_key *key, int index)
{
    return (cldf_bytes[PARTS]){key->problem, key->choice, key->device, key->tuning}[index];
}

/* The problem alone tells nearly all keys apart. */
static uint64_t hash_of(const cldf_recording_key *key)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at + sizeof word <= key->problem.size; at += sizeof word) {
        memcpy(&word, key->problem.data + at, sizeof word);
        hash = (hash ^ word) * 0x100000001b3U;
    }
    return hash;
}

static bool has_key(const entry *kept, const cldf_recording_key *key)
{
    const unsigned char *next = kept->key;
    for (int i = 0; i < PARTS; i++) {
        const cldf_bytes part = part_of(key, i);
        if (part.size != kept->part_sizes[i] ||
            (part.size > 0 && memcmp(next, part.data, part.size) != 0))
            return false;
        next += part.size;
    }
    return true;
}

cldf_recording *cldf_recording_cache_find(cldf_recording_cache *cache,
                                          const cldf_recording_key *key)
{
    const uint64_t hash = hash_of(key);
    cldf_recording *found = NULL;
    cldf_lock_acquire(&cache->lock);
    for (size_t i = 0; i < cache->count && !found; i++)
        if (cache->hashes[i] == hash && has_key(cache->entries[i], key)) {
            cache->entries[i]->last_use = ++cache->clock;
            found = cache->entries[i]->recording;
            cldf_recording_retain(found);
        }
    cldf_lock_release(&cache->lock);
    return found;
}

static size_t least_recent(const cldf_recording_cache *cache)
{
    size_t oldest = 0;
    for (size_t i = 1; i < cache->count; i++)
        if (cache->entries[i]->last_use < cache->entries[oldest]->last_use)
            oldest = i;
    return oldest;
}

void cldf_recording_cache_add(cldf_recording_cache *cache, const cldf_recording_key *key,
                              cldf_recording *recording)
{
    size_t size = sizeof(entry);
    for (int i = 0; i < PARTS; i++)
        size += part_of(key, i).size;
    const size_t bytes = size + cldf_recording_bytes(recording);
    entry *added = bytes <= CLDF_KEPT_RECORDING_BYTES / 4 ? malloc(size) : NULL;
    if (!added)
        return;
    cldf_recording_retain(recording);
    *added = (entry){.recording = recording, .bytes = bytes};
    unsigned char *next = added->key;
    for (int i = 0; i < PARTS; i++) {
        const cldf_bytes part = part_of(key, i);
        if (part.size > 0)
            memcpy(next, part.data, part.size);
        next += added->part_sizes[i] = part.size;
    }

    cldf_lock_acquire(&cache->lock);
    while (cache->count > 0 && (cache->count == CLDF_KEPT_RECORDINGS ||
                                cache->bytes + bytes > CLDF_KEPT_RECORDING_BYTES))
        drop(cache, least_recent(cache));
    added->last_use = ++cache->clock;
    cache->hashes[cache->count] = hash_of(key);
    cache->entries[cache->count++] = added;
    cache->bytes += bytes;
    cldf_lock_release(&cache->lock);
}

#include "runtime/cache_folder.h"

#include "runtime/cache_entry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define SUFFIX ".bin"
enum { HASH_DIGITS = 16 };

typedef struct entry {
    uint64_t hash, size;
    int64_t used_ns;
} entry;

typedef struct listing {
    entry *entries;
    size_t count, capacity;
    uint64_t bytes;
    int error;
} listing;

bool cldf_cache_folder_path(const char *folder, uint64_t hash, char path[CLDF_PATH_SIZE])
{
    return snprintf(path, CLDF_PATH_SIZE, "%s/%0*" PRIx64 SUFFIX, folder, HASH_DIGITS, hash) <
           CLDF_PATH_SIZE;
}

static void list_by_name(void *user, const cldf_file_facts *file)
{
    listing *list = user;
    if (strspn(file->name, "0123456789abcdef") != HASH_DIGITS ||
        strcmp(file->name + HASH_DIGITS, SUFFIX) != 0)
        return;
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 64;
        entry *grown = realloc(list->entries, capacity * sizeof *grown);
        if (!grown) {
            list->error = ENOMEM;
            return;
        }
        list->entries = grown;
        list->capacity = capacity;
    }
    list->entries[list->count++] =
        (entry){strtoull(file->name, NULL, 16), file->size, file->modified_ns};
    list->bytes += file->size;
}

static void drop_foreign(const char *folder, listing *list)
{
    size_t count = 0;
    for (const entry *e = list->entries; e < list->entries + list->count; e++) {
        char path[CLDF_PATH_SIZE];
        unsigned char tag[CLDF_CACHE_TAG_SIZE];
        if (cldf_cache_folder_path(folder, e->hash, path) &&
            cldf_file_read_start(path, tag, sizeof tag) == 0 && cldf_cache_tag_is_ours(tag))
            list->entries[count++] = *e;
        else
            list->bytes -= e->size;
    }
    list->count = count;
}

/* A total order, so that processes that shrink one folder at once choose the same files. */
static int oldest_first(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    if (a->used_ns != b->used_ns)
        return a->used_ns < b->used_ns ? -1 : 1;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static int remove_oldest(const char *folder, listing *list, uint64_t limit, uint64_t kept)
{
    qsort(list->entries, list->count, sizeof(entry), oldest_first);
    int failure = 0;
    for (const entry *e = list->entries; e < list->entries + list->count && list->bytes > limit;
         e++) {
        char path[CLDF_PATH_SIZE];
        if (e->hash == kept || !cldf_cache_folder_path(folder, e->hash, path))
            continue;
        const int error = cldf_file_remove(path);
        if (error == 0 || error == ENOENT)
            list->bytes -= e->size;
        else
            failure = error;
    }
    return list->bytes > limit ? failure : 0;
}

int cldf_cache_folder_shrink(const char *folder, uint64_t limit, uint64_t kept)
{
    listing list = {0};
    int error = cldf_folder_list(folder, list_by_name, &list);
    if (error == 0)
        error = list.error;
    /* No file is opened while all that have such names fit. */
    if (error == 0 && list.entries && list.bytes > limit) {
        drop_foreign(folder, &list);
        error = remove_oldest(folder, &list, limit, kept);
    }
    free(list.entries);
    return error;
}

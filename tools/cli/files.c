#include "files.h"

#include "command.h"
#include "system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct pending {
    FILE *stream;
    char path[CLDF_PATH_SIZE], temporary[CLDF_PATH_SIZE];
} pending[16];
static int pending_count;

static void check(bool good, const char *verb, const char *path)
{
    if (!good)
        fail("cannot %s %s: %s", verb, path, strerror(errno));
}

char *file_read(const char *path, size_t limit, size_t *size)
{
    FILE *file = fopen(path, "rb");
    check(file, "read", path);
    char *bytes = NULL;
    *size = 0;
    for (size_t room = 1 << 16; !feof(file); room *= 2) {
        check((bytes = realloc(bytes, room)), "read", path);
        *size += fread(bytes + *size, 1, room - *size, file);
        check(!ferror(file), "read", path);
        if (*size > limit)
            fail("%s is larger than the limit of %zu bytes", path, limit);
    }
    check(fclose(file) == 0, "read", path);
    return bytes;
}

FILE *file_create(const char *folder, const char *name)
{
    struct pending *file = &pending[pending_count];
    char *path = file->path;
    if (snprintf(path, sizeof file->path, "%s%s%s", folder ? folder : "", folder ? "/" : "",
                 name) >= CLDF_PATH_SIZE)
        fail("the path is too long: %s", path);
    for (char *end = path; folder && (end = strpbrk(end + 1, system_separators));) {
        const char separator = *end;
        *end = '\0';
        check(system_make_folder(path), "create the folder", path);
        *end = separator;
    }
    if (system_is_special(path))
        fail("cannot write %s: it exists and is not an ordinary file", path);
    check((file->stream = system_create_beside(path, file->temporary)), "write", path);
    pending_count++;
    return file->stream;
}

void files_commit(void)
{
    for (int i = 0; i < pending_count; i++)
        check(fflush(pending[i].stream) == 0 && !ferror(pending[i].stream), "write",
              pending[i].path);
    for (; pending_count > 0; pending_count--) {
        struct pending *file = &pending[pending_count - 1];
        FILE *stream = file->stream;
        file->stream = NULL;
        check(fclose(stream) == 0 && system_rename(file->temporary, file->path), "write",
              file->path);
    }
}

void files_discard(void)
{
    for (; pending_count > 0; pending_count--) {
        if (pending[pending_count - 1].stream)
            fclose(pending[pending_count - 1].stream);
        remove(pending[pending_count - 1].temporary);
    }
}

void file_check_destination(const char *path, const char *magic, const char *kind)
{
    file_create(NULL, path);
    files_discard();
    FILE *existing = fopen(path, "rb");
    if (!existing)
        return;
    char start[32] = {0};
    const size_t size = fread(start, 1, sizeof start - 1, existing);
    fclose(existing);
    if (size > 0 && strncmp(start, magic, strlen(magic)) != 0)
        fail("--out %s exists and is no %s; choose another name", path, kind);
}

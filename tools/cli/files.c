#include "files.h"

#include "command.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct pending {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX];
} pending[16];
static int pending_count;

static void check(bool good, const char *verb, const char *path)
{
    if (!good)
        fail("cannot %s %s: %s", verb, path, strerror(errno));
}

char *file_read(const char *path, size_t limit, size_t *size)
{
    char *bytes = NULL, block[1 << 16];
    FILE *copy = open_memstream(&bytes, size), *file = fopen(path, "rb");
    check(copy && file, "read", path);
    for (size_t total = 0; !feof(file);) {
        total += fwrite(block, 1, fread(block, 1, sizeof block, file), copy);
        check(!ferror(file) && !ferror(copy), "read", path);
        if (total > limit)
            fail("%s is larger than the limit of %zu bytes", path, limit);
    }
    check(fclose(file) == 0 && fclose(copy) == 0, "read", path);
    return bytes;
}

FILE *file_create(const char *folder, const char *name)
{
    struct pending *file = &pending[pending_count];
    char path[PATH_MAX];
    snprintf(path, PATH_MAX, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    memcpy(file->path, path, PATH_MAX);
    if (snprintf(file->temporary, PATH_MAX, "%s.%ld.part", path, (long)getpid()) >= PATH_MAX)
        fail("the path is too long: %s", path);
    for (char *slash = path; folder && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        check(mkdir(path, 0777) == 0 || errno == EEXIST, "create the folder", path);
    }
    struct stat found;
    if (stat(path, &found) == 0 && !S_ISREG(found.st_mode))
        fail("cannot write %s: it exists and is not an ordinary file", path);
    check((file->stream = fopen(file->temporary, "wbx")), "write", path);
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
        check(fclose(stream) == 0 && rename(file->temporary, file->path) == 0, "write", file->path);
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

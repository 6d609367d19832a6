#include "files.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static cldf_status fail_to(const char *verb, const char *path)
{
    return cldf_invalid("cannot %s %s: %s", verb, path, strerror(errno));
}

cldf_status file_read(const char *path, size_t limit, char **bytes, size_t *size)
{
    FILE *file = fopen(path, "rb");
    FILE *copy = file ? open_memstream(bytes, size) : NULL;
    char block[1 << 16];
    for (size_t total = 0; copy && total <= limit && !feof(file) && !ferror(file) && !ferror(copy);)
        total += fwrite(block, 1, fread(block, 1, sizeof block, file), copy);
    cldf_status status = !copy || ferror(file) || ferror(copy) ? fail_to("read", path) : CLDF_OK;
    if (file)
        fclose(file);
    if (copy && (fclose(copy) != 0 || *size > limit) && status == CLDF_OK)
        status = cldf_invalid("%s is larger than the limit of %zu bytes", path, limit);
    if (copy && status != CLDF_OK)
        free(*bytes);
    return status;
}

cldf_status file_make_folder(const char *path)
{
    char partial[PATH_MAX];
    if (snprintf(partial, PATH_MAX, "%s/", path) >= PATH_MAX)
        return cldf_invalid("the path is too long: %s", path);
    for (char *slash = strchr(partial + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat found;
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return fail_to("create the folder", partial);
        if (stat(partial, &found) != 0 || !S_ISDIR(found.st_mode))
            return cldf_invalid("%s is not a folder", partial);
        *slash = '/';
    }
    return CLDF_OK;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

cldf_status pending_open(pending_file *file, const char *folder, const char *name)
{
    *file = (pending_file){0};
    char temporary[PATH_MAX];
    snprintf(file->path, PATH_MAX, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    if (snprintf(temporary, PATH_MAX, "%s.%ld.part", file->path, (long)getpid()) >= PATH_MAX)
        return cldf_invalid("the path is too long: %s", file->path);
    struct stat found;
    if (stat(file->path, &found) == 0 && !S_ISREG(found.st_mode))
        return cldf_invalid("cannot write %s: it exists and is not an ordinary file", file->path);
    file->stream = fopen(temporary, "wbx");
    if (!file->stream)
        return fail_to("write", file->path);
    memcpy(file->temporary, temporary, PATH_MAX);
    return CLDF_OK;
}

cldf_status pending_close(pending_file *file)
{
    const bool written = !ferror(file->stream);
    const bool closed = fclose(file->stream) == 0;
    file->stream = NULL;
    return written && closed ? CLDF_OK : fail_to("write", file->path);
}

cldf_status pending_commit(pending_file *file)
{
    if (file->stream != NULL)
        CLDF_TRY(pending_close(file));
    if (rename(file->temporary, file->path) != 0)
        return fail_to("write", file->path);
    file->temporary[0] = '\0';
    return CLDF_OK;
}

void pending_discard(pending_file *file)
{
    if (file->stream != NULL)
        fclose(file->stream);
    if (file->temporary[0] != '\0')
        remove(file->temporary);
    *file = (pending_file){0};
}

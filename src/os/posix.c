#include "os/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void cldf_lock_init(cldf_lock *lock)
{
    pthread_mutex_init(lock, NULL);
}

void cldf_lock_destroy(cldf_lock *lock)
{
    pthread_mutex_destroy(lock);
}

void cldf_lock_acquire(cldf_lock *lock)
{
    pthread_mutex_lock(lock);
}

void cldf_lock_release(cldf_lock *lock)
{
    pthread_mutex_unlock(lock);
}

static int read_all(int file, size_t limit, unsigned char **data, size_t *size)
{
    struct stat info;
    if (fstat(file, &info) != 0)
        return errno;
    if (!S_ISREG(info.st_mode))
        return EINVAL;
    const size_t whole = (size_t)info.st_size;
    if (whole > limit)
        return EFBIG;
    *data = malloc(whole + 1);
    if (!*data)
        return ENOMEM;
    while (*size < whole) {
        const ssize_t count = read(file, *data + *size, whole - *size);
        if (count > 0)
            *size += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return 0;
}

int cldf_file_read(const char *path, size_t limit, unsigned char **data, size_t *size)
{
    *data = NULL;
    *size = 0;
    /* Opening a pipe would otherwise wait for its writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno;
    const int error = read_all(file, limit, data, size);
    close(file);
    return error;
}

/* Failures show when the file is written. */
static void make_parent_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static int write_all(int file, cldf_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t count = write(file, bytes.data + done, bytes.size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int cldf_file_replace(const char *path, cldf_bytes bytes)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PATH_MAX)
        return ENAMETOOLONG;
    make_parent_folders(temporary);
    const int file = mkstemp(temporary);
    if (file < 0)
        return errno;
    int error = write_all(file, bytes);
    if (close(file) != 0 && error == 0)
        error = errno;
    if (error == 0 && rename(temporary, path) != 0)
        error = errno;
    if (error != 0)
        unlink(temporary);
    return error;
}

cldf_error_text cldf_errno_text(int code)
{
    cldf_error_text out = {"unknown error"};
    strerror_r(code, out.text, sizeof out.text);
    return out;
}

void *cldf_library_open(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

int cldf_library_find(void *library, const char *name, void *slot)
{
    void *address = dlsym(library, name);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

#include "os/os.h"

#include "base/arith.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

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

const char *cldf_getenv(const char *name)
{
    return getenv(name);
}

FILE *cldf_file_open(const char *path)
{
    return fopen(path, "rb");
}

/* Opening a pipe would otherwise wait for its writer. */
enum { FOR_READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK };

/* Returns how many bytes there were. */
static size_t read_up_to(int file, unsigned char *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t count = read(file, data + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return done;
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
    *size = read_up_to(file, *data, whole);
    return 0;
}

int cldf_file_read(const char *path, size_t limit, unsigned char **data, size_t *size)
{
    *data = NULL;
    *size = 0;
    const int file = open(path, FOR_READING);
    if (file < 0)
        return errno;
    const int error = read_all(file, limit, data, size);
    close(file);
    return error;
}

int cldf_file_read_start(const char *path, unsigned char *data, size_t size)
{
    const int file = open(path, FOR_READING);
    if (file < 0)
        return errno;
    const size_t count = read_up_to(file, data, size);
    close(file);
    return count == size ? 0 : EIO;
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
    char temporary[CLDF_PATH_SIZE];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= CLDF_PATH_SIZE)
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

int cldf_file_touch(const char *path)
{
    return utimensat(AT_FDCWD, path, NULL, 0) == 0 ? 0 : errno;
}

int cldf_file_remove(const char *path)
{
    return unlink(path) == 0 ? 0 : errno;
}

/* Times that would overflow stick at the ends. */
static int64_t nanoseconds_of(struct timespec time)
{
    const int64_t second = 1000000000, most = INT64_MAX / second - 1;
    return cldf_clamp(time.tv_sec, -most, most) * second + time.tv_nsec;
}

int cldf_folder_list(const char *folder, void (*visit)(void *user, const cldf_file_facts *file),
                     void *user)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return errno;
    for (const struct dirent *entry; errno = 0, entry = readdir(entries);) {
        struct stat info;
        if (fstatat(dirfd(entries), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(info.st_mode))
            visit(user, &(cldf_file_facts){entry->d_name, (uint64_t)info.st_size,
                                           nanoseconds_of(info.st_mtim)});
    }
    const int error = errno;
    closedir(entries);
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

/* All that the library needs from the operating system: locks, the environment, files and shared
 * libraries. Paths and variables are UTF-8 on Windows, and whatever bytes they are elsewhere. */
#ifndef CLDF_OS_OS_H
#define CLDF_OS_OS_H

#include "base/bytes.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
/* A SRWLOCK. <windows.h> would bring macros such as `small` and `near` to every file. */
typedef void *cldf_lock;
#define CLDF_LOCK_INIT NULL
/* GetLastError, as the nearest errno value. */
int cldf_last_errno(void);
#else
#include <pthread.h>
#include <strings.h>
typedef pthread_mutex_t cldf_lock;
#define CLDF_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
#endif

#ifdef __linux__
#define CLDF_ON_LINUX 1
#else
#define CLDF_ON_LINUX 0
#endif

#ifdef _MSC_VER
#define strcasecmp _stricmp
#define strncasecmp _strnicmp
#define strtok_r strtok_s
#endif

void cldf_lock_init(cldf_lock *lock);
void cldf_lock_destroy(cldf_lock *lock);
void cldf_lock_acquire(cldf_lock *lock);
void cldf_lock_release(cldf_lock *lock);

const char *cldf_getenv(const char *name);

enum { CLDF_PATH_SIZE = 4096 };

/* For reading bytes, from a pipe too. NULL sets errno. */
FILE *cldf_file_open(const char *path);

/* The other file functions return 0 or an errno value. */

/* A regular file of at most `limit` bytes. The caller frees *data, which is NULL on failure. */
int cldf_file_read(const char *path, size_t limit, unsigned char **data, size_t *size);
/* The first `size` bytes. A shorter file is an error. */
int cldf_file_read_start(const char *path, unsigned char *data, size_t size);
/* Readers see the old file or the whole new one. Missing folders are made, private to the user
 * except on Windows, where they take their parent's rights. The file grows as PATH.XXXXXX. Nothing
 * is synced, so a power cut can leave it short. */
int cldf_file_replace(const char *path, cldf_bytes bytes);
/* Sets the time of the last change to now. */
int cldf_file_touch(const char *path);
int cldf_file_remove(const char *path);

typedef struct cldf_file_facts {
    const char *name; /* Without the folder. It lasts for the visit. */
    uint64_t size;
    int64_t modified_ns; /* Since 1970. */
} cldf_file_facts;
/* Visits the regular files, and neither folders nor links. A visit may remove its file. */
int cldf_folder_list(const char *folder, void (*visit)(void *user, const cldf_file_facts *file),
                     void *user);

typedef struct cldf_error_text {
    char text[128];
} cldf_error_text;
cldf_error_text cldf_errno_text(int code);

/* NULL if it cannot be loaded. Libraries are never unloaded, since drivers keep threads. Windows
 * looks beside the program, in the folders of AddDllDirectory and in its own, but not in the
 * current folder, which may hold anyone's files, nor along PATH. */
void *cldf_library_open(const char *name);
/* Stores the function's address, or NULL, in the function pointer at `slot`. Says which. */
int cldf_library_find(void *library, const char *name, void *slot);

#endif

/* All that the library needs from the operating system: locks, whole files and shared libraries. */
#ifndef CLDF_OS_OS_H
#define CLDF_OS_OS_H

#include "base/bytes.h"

#include <pthread.h>

typedef pthread_mutex_t cldf_lock;
#define CLDF_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
void cldf_lock_init(cldf_lock *lock);
void cldf_lock_destroy(cldf_lock *lock);
void cldf_lock_acquire(cldf_lock *lock);
void cldf_lock_release(cldf_lock *lock);

/* The file functions return 0 or an errno value. */

/* A regular file of at most `limit` bytes. The caller frees *data, which is NULL on failure. */
int cldf_file_read(const char *path, size_t limit, unsigned char **data, size_t *size);
/* Readers see the old file or the whole new one. Missing folders are made, private to the user.
 * Nothing is synced, so a power cut can leave the file short. */
int cldf_file_replace(const char *path, cldf_bytes bytes);

typedef struct cldf_error_text {
    char text[128];
} cldf_error_text;
cldf_error_text cldf_errno_text(int code);

/* NULL if it cannot be loaded. Libraries are never unloaded, since drivers keep threads. */
void *cldf_library_open(const char *name);
/* Stores the function's address, or NULL, in the function pointer at `slot`. Says which. */
int cldf_library_find(void *library, const char *name, void *slot);

#endif

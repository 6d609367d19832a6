/* What the tools need from the operating system, beyond C's own library and os/os.h.
 *
 * On Windows, utf8.manifest makes UTF-8 the process's code page. So arguments, getenv and fopen are
 * the same there as elsewhere. A function that returns false or NULL has set errno. */
#ifndef CLDF_SYSTEM_SYSTEM_H
#define CLDF_SYSTEM_SYSTEM_H

#include "os/os.h"

#include <stdbool.h>

/* Comes first in main. */
void system_start(const char *argv0);

double system_monotonic_ms(void);
int64_t system_core_count(void);
/* Whether standard error is a terminal that knows escape sequences. */
bool system_has_terminal(void);

/* Each is empty if it is unknown. */
typedef struct system_names {
    char user[256], host[256];
} system_names;
system_names system_own_names(void);

/* ---- Text ---- */

/* In a pattern, * matches any text and ? any character. */
bool system_matches(const char *pattern, const char *text);
/* Turns UTF-8, or UTF-16 with its byte-order mark, into sound UTF-8, with a stand-in for each wrong
 * unit. out has room for 3 * size bytes. Returns how many it holds, or -1. */
int64_t system_decode(const void *bytes, size_t size, bool utf16, char *out);
/* As one word of a command line. The caller frees it. */
char *system_quote(const char *text);

/* ---- Files ---- */

extern const char system_separators[]; /* Of a path's parts. */

/* cldeform's folder among the user's caches. Returns as snprintf does, or 0 if there is none. */
int system_cache_folder(char *out, size_t size);
/* One that is there already will do. */
bool system_make_folder(const char *path);
/* A new file for bytes, with a name that is `path` and a suffix, which goes to `temporary`. */
FILE *system_create_beside(const char *path, char temporary[CLDF_PATH_SIZE]);
/* Replaces what is at `to`. */
bool system_rename(const char *from, const char *to);
/* Whether something other than an ordinary file is there. */
bool system_is_special(const char *path);
bool system_same_file(const char *a, const char *b);

/* ---- Threads and processes ---- */

enum { SYSTEM_MAX_THREADS = 256 };
/* Calls `work` on `count` threads at once, with the numbers from 0, and waits for all. */
bool system_run_threads(int count, void (*work)(int number));

/* One end of the two-way channel that is a child's standard input. */
typedef struct system_peer {
    union {
        int number;
        void *handle;
    } process, channel;
} system_peer;

/* Starts this program again. The arguments follow its name, and end with NULL. One thread at a
 * time, or a child could inherit another's channel. */
bool system_spawn(const char *const *arguments, system_peer *child);
/* Waits for the child's end. False if that was no success; `how` says more in either case. */
bool system_reap(const system_peer *child, cldf_error_text *how);
/* In a child. From now on it ends when its parent does, even deep inside a driver. */
bool system_join_parent(system_peer *parent);
/* False once the peer has gone. */
bool system_send(const system_peer *peer, const void *data, size_t size);
bool system_receive(const system_peer *peer, void *data, size_t size);

#endif

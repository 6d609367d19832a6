#include "system/system.h"

#include "verify/allocate.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <iconv.h>
#include <poll.h>
#include <pwd.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define CACHES "Library/Caches"
#else
#define CACHES ".cache"
#endif

extern char **environ;
static const char *program;

void system_start(const char *argv0)
{
    program = argv0;
}

double system_monotonic_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

int64_t system_core_count(void)
{
    return sysconf(_SC_NPROCESSORS_ONLN);
}

bool system_has_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && (!terminal || strcmp(terminal, "dumb") != 0);
}

system_names system_own_names(void)
{
    system_names own = {0};
    const struct passwd *user = getpwuid(getuid());
    snprintf(own.user, sizeof own.user, "%s", user ? user->pw_name : "");
    gethostname(own.host, sizeof own.host - 1);
    return own;
}

/* ---- Text ---- */

bool system_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

int64_t system_decode(const void *bytes, size_t size, bool utf16, char *out)
{
    iconv_t decoder = iconv_open("UTF-8", utf16 ? "UTF-16" : "UTF-8");
    if ((intptr_t)decoder == -1)
        return -1;
    size_t room = 3 * size;
    char *in = (char *)bytes, *next = out;
    while (iconv(decoder, &in, &size, &next, &room) == (size_t)-1 && size > utf16) {
        in += 1 + utf16;
        size -= 1 + utf16;
        *next++ = '?';
        room--;
    }
    iconv_close(decoder);
    return next - out;
}

char *system_quote(const char *text)
{
    char *word = verify_allocate(4 * (int64_t)strlen(text) + 3, 1), *next = word;
    *next++ = '\'';
    for (; *text; text++)
        next += sprintf(next, *text == '\'' ? "'\\'%c" : "%c", *text);
    *next = '\'';
    return word;
}

/* ---- Files ---- */

const char system_separators[] = "/";

int system_cache_folder(char *out, size_t size)
{
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache_home && cache_home[0] == '/')
        return snprintf(out, size, "%s/cldeform", cache_home);
    return home && *home ? snprintf(out, size, "%s/" CACHES "/cldeform", home) : 0;
}

bool system_make_folder(const char *path)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

FILE *system_create_beside(const char *path, char temporary[CLDF_PATH_SIZE])
{
    errno = ENAMETOOLONG;
    return snprintf(temporary, CLDF_PATH_SIZE, "%s.%ld.part", path, (long)getpid()) < CLDF_PATH_SIZE
               ? fopen(temporary, "wbx")
               : NULL;
}

bool system_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool system_is_special(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && !S_ISREG(found.st_mode);
}

bool system_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* ---- Threads and processes ---- */

typedef struct thread {
    pthread_t id;
    void (*work)(int number);
    int number;
} thread;

static void *run_thread(void *argument)
{
    const thread *self = argument;
    self->work(self->number);
    return NULL;
}

bool system_run_threads(int count, void (*work)(int number))
{
    thread threads[SYSTEM_MAX_THREADS];
    int started = 0, error = 0;
    for (; started < count && error == 0; started += error == 0) {
        threads[started] = (thread){.work = work, .number = started};
        error = pthread_create(&threads[started].id, NULL, run_thread, &threads[started]);
    }
    for (int i = 0; i < started; i++)
        pthread_join(threads[i].id, NULL);
    errno = error;
    return error == 0;
}

static int spawn_with_input(int input, const char *const *arguments, pid_t *id)
{
    int64_t count = 0;
    while (arguments[count])
        count++;
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0)
        return error;
    char **argv = verify_allocate(count + 2, sizeof *argv);
    argv[0] = (char *)program;
    memcpy(argv + 1, arguments, (size_t)count * sizeof *argv);
    error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (error == 0)
        error = posix_spawnp(id, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(argv);
    return error;
}

bool system_spawn(const char *const *arguments, system_peer *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return false;
    pid_t id = 0;
    const int error = fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0
                          ? spawn_with_input(ends[1], arguments, &id)
                          : errno;
    close(ends[1]);
    if (error != 0)
        close(ends[0]);
    *child = (system_peer){.process.number = id, .channel.number = ends[0]};
    errno = error;
    return error == 0;
}

bool system_reap(const system_peer *child, cldf_error_text *how)
{
    int status = 0;
    waitpid(child->process.number, &status, 0);
    close(child->channel.number);
    snprintf(how->text, sizeof how->text, "%s",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited early");
    return status == 0;
}

/* However the parent ends, its socket closes. */
static void *leave_with_parent(void *unused)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLHUP}, 1, -1) < 1)
        continue;
    _exit(EXIT_FAILURE);
    return unused;
}

bool system_join_parent(system_peer *parent)
{
    pthread_t watcher;
    *parent = (system_peer){.channel.number = STDIN_FILENO};
    errno = pthread_create(&watcher, NULL, leave_with_parent, NULL);
    return errno == 0;
}

bool system_send(const system_peer *peer, const void *data, size_t size)
{
    return send(peer->channel.number, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool system_receive(const system_peer *peer, void *data, size_t size)
{
    return recv(peer->channel.number, data, size, MSG_WAITALL) == (ssize_t)size;
}

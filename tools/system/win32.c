#include "system/system.h"

#include "verify/allocate.h"

#include <direct.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <windows.h>

#include <shlwapi.h>

#ifdef __MINGW32__
/* Some builds of MinGW would match --name's patterns against files. */
int dowildcard __asm__("_dowildcard") = 0;
#endif

static UINT console_code_page;

static bool succeeded(BOOL done)
{
    if (!done)
        errno = cldf_last_errno();
    return done;
}

/* The console outlives us, and is the shell's. */
static void restore_console(void)
{
    fflush(NULL);
    SetConsoleOutputCP(console_code_page);
}

void system_start(const char *argv0)
{
    (void)argv0;
    console_code_page = GetConsoleOutputCP();
    if (console_code_page != CP_UTF8 && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console);
}

double system_monotonic_ms(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return 1e3 * (double)ticks.QuadPart / (double)per_second.QuadPart;
}

int64_t system_core_count(void)
{
    return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

bool system_has_terminal(void)
{
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

system_names system_own_names(void)
{
    system_names own = {0};
    GetEnvironmentVariableA("USERNAME", own.user, sizeof own.user);
    GetComputerNameA(own.host, &(DWORD){sizeof own.host});
    return own;
}

/* ---- Text ---- */

bool system_matches(const char *pattern, const char *text)
{
    return PathMatchSpecA(text, pattern);
}

int64_t system_decode(const void *bytes, size_t size, bool utf16, char *out)
{
    if (size == 0 || size > INT_MAX / 3)
        return size ? -1 : 0;
    const unsigned char *in = bytes;
    wchar_t *units = verify_allocate((int64_t)size, sizeof *units);
    const int count =
        utf16 ? (int)size / 2 : MultiByteToWideChar(CP_UTF8, 0, bytes, (int)size, units, (int)size);
    const int high = in[0] == 0xFF; /* Which byte of a unit, by the mark. */
    for (int i = 0; utf16 && i < count; i++)
        units[i] = (wchar_t)(in[2 * i + high] << 8 | in[2 * i + !high]);
    const int length =
        WideCharToMultiByte(CP_UTF8, 0, units, count, out, 3 * (int)size, NULL, NULL);
    free(units);
    return length ? length : -1;
}

/* By the C runtime's rule, backslashes escape only where a quote follows them. */
char *system_quote(const char *text)
{
    char *word = verify_allocate(2 * (int64_t)strlen(text) + 3, 1), *next = word;
    *next++ = '"';
    for (; *text; text++) {
        const char after = text[strspn(text, "\\")];
        if (after == '"' || after == '\0')
            *next++ = '\\';
        *next++ = *text;
    }
    *next = '"';
    return word;
}

/* ---- Files ---- */

const char system_separators[] = "\\/";

int system_cache_folder(char *out, size_t size)
{
    const char *local = getenv("LOCALAPPDATA");
    return local && *local ? snprintf(out, size, "%s\\cldeform", local) : 0;
}

bool system_make_folder(const char *path)
{
    const bool is_server =
        strspn(path, system_separators) == 2 && !strpbrk(path + 2, system_separators);
    return is_server || GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES || _mkdir(path) == 0 ||
           errno == EEXIST;
}

/* msvcrt.dll's fopen has no mode "x". */
FILE *system_create_beside(const char *path, char temporary[CLDF_PATH_SIZE])
{
    errno = ENAMETOOLONG;
    if (snprintf(temporary, CLDF_PATH_SIZE, "%s.%d.part", path, _getpid()) >= CLDF_PATH_SIZE)
        return NULL;
    const int file =
        _open(temporary, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
    return file < 0 ? NULL : _fdopen(file, "wb");
}

bool system_rename(const char *from, const char *to)
{
    return succeeded(MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING));
}

/* Opens a file, folder or device only to ask about it. */
static HANDLE look_at(const char *path)
{
    return CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

bool system_is_special(const char *path)
{
    HANDLE file = look_at(path);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    const bool on_disk = GetFileType(file) == FILE_TYPE_DISK;
    CloseHandle(file);
    return !on_disk || PathIsDirectoryA(path);
}

bool system_same_file(const char *a, const char *b)
{
    HANDLE files[] = {look_at(a), look_at(b)};
    BY_HANDLE_FILE_INFORMATION facts[2];
    const bool same = GetFileInformationByHandle(files[0], &facts[0]) &&
                      GetFileInformationByHandle(files[1], &facts[1]) &&
                      facts[0].dwVolumeSerialNumber == facts[1].dwVolumeSerialNumber &&
                      facts[0].nFileIndexHigh == facts[1].nFileIndexHigh &&
                      facts[0].nFileIndexLow == facts[1].nFileIndexLow;
    for (int i = 0; i < 2; i++)
        if (files[i] != INVALID_HANDLE_VALUE)
            CloseHandle(files[i]);
    return same;
}

/* ---- Threads and processes ---- */

typedef struct thread {
    HANDLE handle;
    void (*work)(int number);
    int number;
} thread;

static DWORD WINAPI run_thread(void *argument)
{
    const thread *self = argument;
    self->work(self->number);
    return 0;
}

bool system_run_threads(int count, void (*work)(int number))
{
    thread threads[SYSTEM_MAX_THREADS];
    int started = 0;
    for (; started < count; started++) {
        threads[started] = (thread){.work = work, .number = started};
        threads[started].handle = CreateThread(NULL, 0, run_thread, &threads[started], 0, NULL);
        if (!succeeded(threads[started].handle != NULL))
            break;
    }
    for (int i = 0; i < started; i++) {
        WaitForSingleObject(threads[i].handle, INFINITE);
        CloseHandle(threads[i].handle);
    }
    return started == count;
}

/* Windows ends this job's processes when we end, and so close its only handle. */
static HANDLE children(void)
{
    static HANDLE job;
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    if (!job) {
        job = CreateJobObjectA(NULL, NULL);
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    }
    return job;
}

static bool spawn_with_input(HANDLE input, const char *const *arguments, HANDLE *process)
{
    char program[CLDF_PATH_SIZE], line[1 << 15] = "cldeform";
    for (size_t used = strlen(line); *arguments; arguments++) {
        char *word = system_quote(*arguments);
        used += (size_t)snprintf(line + used, sizeof line - used, " %s", word);
        free(word);
        errno = E2BIG;
        if (used >= sizeof line)
            return false;
    }
    STARTUPINFOA start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = input,
                          .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION made;
    if (!succeeded(GetModuleFileNameA(NULL, program, sizeof program) &&
                   CreateProcessA(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &made)))
        return false;
    /* Outside the job, it would still leave after its task, on finding the pipe broken. */
    AssignProcessToJobObject(children(), made.hProcess);
    CloseHandle(made.hThread);
    *process = made.hProcess;
    return true;
}

/* Only a named pipe runs both ways. It admits one client, so if that is not us, we fail. */
bool system_spawn(const char *const *arguments, system_peer *child)
{
    static int made;
    char name[64];
    snprintf(name, sizeof name, "\\\\.\\pipe\\cldeform-%d-%d", _getpid(), made++);
    HANDLE ours = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                   PIPE_REJECT_REMOTE_CLIENTS, 1, 1 << 14, 1 << 14, 0, NULL);
    if (!succeeded(ours != INVALID_HANDLE_VALUE))
        return false;
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    HANDLE theirs =
        CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING, 0, NULL);
    HANDLE process = NULL;
    if (succeeded(theirs != INVALID_HANDLE_VALUE)) {
        spawn_with_input(theirs, arguments, &process);
        CloseHandle(theirs);
    }
    if (!process)
        CloseHandle(ours);
    *child = (system_peer){.process.handle = process, .channel.handle = ours};
    return process != NULL;
}

bool system_reap(const system_peer *child, cldf_error_text *how)
{
    DWORD code = 0;
    WaitForSingleObject(child->process.handle, INFINITE);
    GetExitCodeProcess(child->process.handle, &code);
    CloseHandle(child->process.handle);
    CloseHandle(child->channel.handle);
    snprintf(how->text, sizeof how->text,
             code >> 31 ? "exception 0x%08lX" : "it exited early, with status %lu", code);
    return code == 0;
}

/* A crash must end the process, and not wait behind a dialog. */
bool system_join_parent(system_peer *parent)
{
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    *parent = (system_peer){.channel.handle = GetStdHandle(STD_INPUT_HANDLE)};
    return true;
}

bool system_send(const system_peer *peer, const void *data, size_t size)
{
    DWORD count = 0;
    return WriteFile(peer->channel.handle, data, (DWORD)size, &count, NULL) && count == size;
}

bool system_receive(const system_peer *peer, void *data, size_t size)
{
    DWORD count = 0;
    for (size_t done = 0; done < size; done += count)
        if (!ReadFile(peer->channel.handle, (char *)data + done, (DWORD)(size - done), &count,
                      NULL) ||
            count == 0)
            return false;
    return true;
}

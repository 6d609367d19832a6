/* The program that loads us may have any code page, so only Windows' UTF-16 functions are used. */
#include "os/os.h"

#include "base/arith.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

_Static_assert(sizeof(cldf_lock) == sizeof(SRWLOCK), "os.h spells this type for itself");

void cldf_lock_init(cldf_lock *lock)
{
    InitializeSRWLock((SRWLOCK *)lock);
}

void cldf_lock_destroy(cldf_lock *lock)
{
    (void)lock;
}

void cldf_lock_acquire(cldf_lock *lock)
{
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void cldf_lock_release(cldf_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

int cldf_last_errno(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_INVALID_NAME:
        return EINVAL;
    default:
        return EIO;
    }
}

static int errno_unless(BOOL done)
{
    return done ? 0 : cldf_last_errno();
}

static int widen(const char *text, wchar_t out[CLDF_PATH_SIZE])
{
    return errno_unless(
        MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, out, CLDF_PATH_SIZE));
}

/* As with getenv, the caller frees nothing. So one copy stays of each value that was ever seen. */
static const char *keep(const wchar_t *value)
{
    static cldf_lock lock = CLDF_LOCK_INIT;
    static struct kept {
        struct kept *next;
        char text[];
    } * all;
    const int size = WideCharToMultiByte(CP_UTF8, 0, value, -1, NULL, 0, NULL, NULL);
    struct kept *fresh = malloc(sizeof *fresh + (size_t)size);
    if (!fresh)
        return NULL;
    WideCharToMultiByte(CP_UTF8, 0, value, -1, fresh->text, size, NULL, NULL);
    cldf_lock_acquire(&lock);
    struct kept *found = all;
    while (found && strcmp(found->text, fresh->text) != 0)
        found = found->next;
    if (found) {
        free(fresh);
    } else {
        fresh->next = all;
        found = all = fresh;
    }
    cldf_lock_release(&lock);
    return found->text;
}

/* Asks the process and not the C runtime, of which each DLL may have another. */
const char *cldf_getenv(const char *name)
{
    wchar_t wide_name[CLDF_PATH_SIZE];
    const DWORD size = widen(name, wide_name) ? 0 : GetEnvironmentVariableW(wide_name, NULL, 0);
    wchar_t *value = size ? calloc(size, sizeof *value) : NULL;
    if (!value)
        return NULL;
    GetEnvironmentVariableW(wide_name, value, size);
    const char *text = keep(value);
    free(value);
    return text;
}

typedef struct wide_path {
    wchar_t text[CLDF_PATH_SIZE + 32]; /* With room for a prefix and a suffix. */
} wide_path;

/* An absolute path with backslashes, in the form that lifts the limit of 260 characters. */
static int resolve(const char *path, wide_path *out)
{
    wchar_t given[CLDF_PATH_SIZE], full[CLDF_PATH_SIZE];
    const int error = *path ? widen(path, given) : ENOENT;
    if (error != 0)
        return error;
    const DWORD length = GetFullPathNameW(given, CLDF_PATH_SIZE, full, NULL);
    if (length == 0 || length >= CLDF_PATH_SIZE)
        return length ? ENAMETOOLONG : cldf_last_errno();
    const bool on_drive = full[0] != L'\\';
    const bool on_share = !on_drive && full[2] != L'?' && full[2] != L'.';
    wcscpy(out->text, on_drive ? L"\\\\?\\" : on_share ? L"\\\\?\\UNC" : L"");
    wcscat(out->text, full + on_share);
    return 0;
}

FILE *cldf_file_open(const char *path)
{
    wide_path wide;
    errno = resolve(path, &wide);
    return errno ? NULL : _wfopen(wide.text, L"rb");
}

/* Others may use or remove the file meanwhile. */
static int open_existing(const char *path, DWORD access, HANDLE *file)
{
    wide_path wide;
    const int error = resolve(path, &wide);
    if (error != 0)
        return error;
    *file = CreateFileW(wide.text, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                        NULL, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    return errno_unless(*file != INVALID_HANDLE_VALUE);
}

static DWORD piece_of(size_t size)
{
    return size < MAXLONG ? (DWORD)size : MAXLONG;
}

/* Returns how many bytes there were. */
static size_t read_up_to(HANDLE file, unsigned char *data, size_t size)
{
    size_t done = 0;
    DWORD count = 0;
    while (done < size && ReadFile(file, data + done, piece_of(size - done), &count, NULL) && count)
        done += count;
    return done;
}

static int read_all(HANDLE file, size_t limit, unsigned char **data, size_t *size)
{
    LARGE_INTEGER length;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return EINVAL;
    if (!GetFileSizeEx(file, &length))
        return cldf_last_errno();
    if ((uint64_t)length.QuadPart > limit)
        return EFBIG;
    const size_t whole = (size_t)length.QuadPart;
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
    HANDLE file = NULL;
    int error = open_existing(path, GENERIC_READ, &file);
    if (error != 0)
        return error;
    error = read_all(file, limit, data, size);
    CloseHandle(file);
    return error;
}

int cldf_file_read_start(const char *path, unsigned char *data, size_t size)
{
    HANDLE file = NULL;
    const int error = open_existing(path, GENERIC_READ, &file);
    if (error != 0)
        return error;
    const size_t count = read_up_to(file, data, size);
    CloseHandle(file);
    return count == size ? 0 : EIO;
}

/* Failures show when the file is written. */
static void make_parent_folders(wchar_t *path)
{
    for (wchar_t *slash = wcschr(path + 4, L'\\'); slash; slash = wcschr(slash + 1, L'\\')) {
        *slash = L'\0';
        CreateDirectoryW(path, NULL);
        *slash = L'\\';
    }
}

/* Adds a suffix to the name. No two live threads have one number, but a dead one may have left its
 * file, and the folder may be on a share. */
static int create_temporary(wchar_t *name, HANDLE *file)
{
    enum { DIGITS = 6, ATTEMPTS = 100 };
    wchar_t *suffix = name + wcslen(wcscat(name, L"."));
    int error = EEXIST;
    for (DWORD attempt = 0; error == EEXIST && attempt < ATTEMPTS; attempt++) {
        for (int i = 0; i < DIGITS; i++)
            suffix[i] = L"0123456789abcdef"[(GetCurrentThreadId() + attempt) >> 4 * i & 15];
        suffix[DIGITS] = L'\0';
        *file = CreateFileW(name, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        error = errno_unless(*file != INVALID_HANDLE_VALUE);
    }
    return error;
}

static int write_all(HANDLE file, cldf_bytes bytes)
{
    DWORD count = 0;
    for (size_t done = 0; done < bytes.size; done += count)
        if (!WriteFile(file, bytes.data + done, piece_of(bytes.size - done), &count, NULL))
            return cldf_last_errno();
    return 0;
}

int cldf_file_replace(const char *path, cldf_bytes bytes)
{
    wide_path target;
    int error = resolve(path, &target);
    if (error != 0)
        return error;
    wide_path temporary = target;
    make_parent_folders(temporary.text);
    HANDLE file = NULL;
    error = create_temporary(temporary.text, &file);
    if (error != 0)
        return error;
    error = write_all(file, bytes);
    if (!CloseHandle(file) && error == 0)
        error = cldf_last_errno();
    if (error == 0)
        error = errno_unless(MoveFileExW(temporary.text, target.text, MOVEFILE_REPLACE_EXISTING));
    if (error != 0)
        DeleteFileW(temporary.text);
    return error;
}

int cldf_file_touch(const char *path)
{
    HANDLE file = NULL;
    int error = open_existing(path, FILE_WRITE_ATTRIBUTES, &file);
    if (error != 0)
        return error;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    error = errno_unless(SetFileTime(file, NULL, NULL, &now));
    CloseHandle(file);
    return error;
}

int cldf_file_remove(const char *path)
{
    wide_path wide;
    const int error = resolve(path, &wide);
    return error ? error : errno_unless(DeleteFileW(wide.text));
}

static uint64_t joined(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

/* Windows counts in 100 ns since 1601. Times that would overflow stick at the ends. */
static int64_t nanoseconds_of(FILETIME time)
{
    const int64_t ticks =
        (int64_t)(joined(time.dwHighDateTime, time.dwLowDateTime) - 116444736000000000);
    return 100 * cldf_clamp(ticks, INT64_MIN / 100, INT64_MAX / 100);
}

int cldf_folder_list(const char *folder, void (*visit)(void *user, const cldf_file_facts *file),
                     void *user)
{
    wide_path pattern;
    int error = resolve(folder, &pattern);
    if (error != 0)
        return error;
    wcscat(pattern.text, pattern.text[wcslen(pattern.text) - 1] == L'\\' ? L"*" : L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return cldf_last_errno();
    do {
        char name[3 * MAX_PATH];
        if (!(entry.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) &&
            WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof name, NULL, NULL))
            visit(user, &(cldf_file_facts){name, joined(entry.nFileSizeHigh, entry.nFileSizeLow),
                                           nanoseconds_of(entry.ftLastWriteTime)});
    } while (FindNextFileW(search, &entry));
    error = errno_unless(GetLastError() == ERROR_NO_MORE_FILES);
    FindClose(search);
    return error;
}

cldf_error_text cldf_errno_text(int code)
{
    cldf_error_text out = {"unknown error"};
    strerror_s(out.text, sizeof out.text, code);
    return out;
}

void *cldf_library_open(const char *name)
{
    wchar_t wide[CLDF_PATH_SIZE];
    return widen(name, wide) ? NULL : LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

int cldf_library_find(void *library, const char *name, void *slot)
{
    const FARPROC address = GetProcAddress(library, name);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

/* The library's files and variables in a program that, like most, has no manifest for UTF-8. What
 * the library does is compared with what Windows' UTF-16 functions see. Run it in an empty folder.
 */
#include "cldeform.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <windows.h>

#define NAME "größe-変形-🙂"
#define WIDE_NAME L"" NAME
#define FIFTY "/a-folder-with-a-name-that-has-fifty-characters-in"
#define DEEP NAME FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY
#define TEXT_OF_TUNING "cldeform-tuning 99\n"

static int failures;
#define EXPECT(claim) ((claim) ? 0 : (failures++, printf("line %d: not %s\n", __LINE__, #claim)))

static void expect_the_file(void *count, const cldf_file_facts *file)
{
    ++*(int *)count;
    EXPECT(strcmp(file->name, NAME) == 0);
    EXPECT(file->size == strlen(TEXT_OF_TUNING));
    EXPECT(llabs(file->modified_ns / 1000000000 - time(NULL)) < 3600);
}

static void test_files(void)
{
    const cldf_bytes text = cldf_bytes_of(TEXT_OF_TUNING, strlen(TEXT_OF_TUNING));
    EXPECT(cldf_file_replace(NAME "\\" NAME, cldf_bytes_of("old", 3)) == 0);
    EXPECT(cldf_file_replace(NAME "/" NAME, text) == 0);
    EXPECT(cldf_file_replace(DEEP, text) == 0);

    HANDLE file =
        CreateFileW(WIDE_NAME "\\" WIDE_NAME, GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, 0);
    EXPECT(SetFileTime(file, NULL, NULL, &(FILETIME){.dwHighDateTime = 0x01C00000})); /* In 2000. */
    CloseHandle(file);
    EXPECT(cldf_file_touch(NAME "/" NAME) == 0);
    int count = 0;
    EXPECT(cldf_folder_list(NAME "/", expect_the_file, &count) == 0 && count == 1);

    unsigned char *data = NULL, start[32];
    size_t size = 0;
    EXPECT(cldf_file_read(DEEP, text.size - 1, &data, &size) == EFBIG);
    EXPECT(cldf_file_read(DEEP, text.size, &data, &size) == 0 && size == text.size &&
           memcmp(data, text.data, size) == 0);
    free(data);
    EXPECT(cldf_file_read_start(DEEP, start, 8) == 0 && memcmp(start, text.data, 8) == 0);
    EXPECT(cldf_file_read_start(DEEP, start, sizeof start) != 0);
    EXPECT(cldf_file_remove(DEEP) == 0);
    EXPECT(cldf_file_remove(DEEP) == ENOENT);
    EXPECT(cldf_file_replace("latin-1-\xF6", text) == EILSEQ);
}

/* The complaint about the version shows that the file was found and read. */
static void test_tuning_variable(void)
{
    cl_context cl;
    cl_device_id device;
    cl_command_queue queue;
    cldf_context *ctx;
    EXPECT(cldf_getenv("CLDEFORM_UNSET") == NULL);
    SetEnvironmentVariableW(L"CLDEFORM_TUNING", WIDE_NAME "\\" WIDE_NAME);
    EXPECT(cldf_open_device(NULL, &cl, &device, &queue) == CLDF_OK);
    EXPECT(cldf_context_create(cl, device, NULL, &ctx) == CLDF_ERROR_INVALID);
    EXPECT(strstr(cldf_last_error(), NAME "\\" NAME) && strstr(cldf_last_error(), "99"));
}

int main(void)
{
    EXPECT(GetACP() != CP_UTF8);
    test_files();
    test_tuning_variable();
    return failures != 0;
}

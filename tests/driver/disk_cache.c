/* The disk cache, through the public API. Check forks each test, and only the forks use OpenCL. */
#include "runtime/cache_entry.h"
#include "runtime/context.h"

#include <check.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATH_SIZE = 512 };

static bool on_pocl;
static size_t cache_limit;
static char temporary[PATH_SIZE], cache_dir[2 * PATH_SIZE];

/* The linker sends the library's writes here. */
static bool stop_in_next_write;
ssize_t real_write(int file, const void *data, size_t size) __asm__("__real_write");
ssize_t stopping_write(int file, const void *data, size_t size) __asm__("__wrap_write");
ssize_t stopping_write(int file, const void *data, size_t size)
{
    if (!stop_in_next_write || size < CLDF_CACHE_HEADER_SIZE || memcmp(data, "cldfbin", 7) != 0)
        return real_write(file, data, size);
    const ssize_t written = real_write(file, data, size / 2);
    raise(SIGSTOP);
    return written;
}

/* PoCL 7 copies a string onto itself as it unpacks a binary into an empty cache of its own. */
const char *asan_suppressions(void) __asm__("__asan_default_suppressions");
const char *asan_suppressions(void)
{
    return "interceptor_via_fun:recursively_deserialize_path\n";
}

typedef struct tally {
    int compiles, warnings, self_tests;
} tally;

static void count_line(void *user, int32_t level, const char *line)
{
    tally *seen = user;
    seen->warnings += level == CLDF_LOG_WARNING;
    seen->compiles += strncmp(line, "compiling", strlen("compiling")) == 0;
    seen->self_tests += strncmp(line, "testing", strlen("testing")) == 0;
}

/* Pools four numbers on a new context, which needs one program. driver may be NULL. */
static void expect_run(const char *driver, tally expected)
{
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
    cldf_context *ctx;
    tally seen = {0};
    const cldf_context_params params =
        CLDF_INIT(cldf_context_params, .log_level = CLDF_LOG_INFO, .log = count_line,
                  .log_user = &seen, .cache_dir = cache_dir, .cache_limit = cache_limit);
    ck_assert_int_eq(cldf_open_device(NULL, &context, &device, &queue), CLDF_OK);
    ck_assert_int_eq(cldf_context_create(context, device, &params, &ctx), CLDF_OK);
    on_pocl = ctx->device.compiles_at_launch;
    if (driver)
        snprintf(ctx->device.driver, sizeof ctx->device.driver, "%s", driver);

    float data[6] = {1, 5, 4, 2};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    const cldf_tensor input = {.memory.buffer = buffer, .rank = 3, .shape = {1, 1, 4}};
    const cldf_tensor output = {
        .memory = {.buffer = buffer, .offset = 4 * sizeof(float)}, .rank = 3, .shape = {1, 1, 2}};
    const cldf_max_pool op = CLDF_INIT(cldf_max_pool, .kernel = {2}, .input = &input);
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = queue, .path = "portable");
    ck_assert_msg(cldf_max_pool_forward(ctx, &op, &output, &launch) == CLDF_OK, "%s",
                  cldf_last_error());
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL);
    clReleaseMemObject(buffer);
    cldf_context_destroy(ctx);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    ck_assert_float_eq(data[4], 5);
    ck_assert_float_eq(data[5], 4);
    /* A self-test may have programs of its own. */
    ck_assert(expected.self_tests ? seen.compiles >= expected.compiles
                                  : seen.compiles == expected.compiles);
    ck_assert_int_eq(seen.self_tests, expected.self_tests);
    ck_assert_int_eq(seen.warnings, expected.warnings);
}

static const tally hit = {0}, miss = {.compiles = 1}, rebuilt = {.compiles = 1, .warnings = 1};

/* Counts the cache's files that match pattern, and names the first. */
static size_t find_files(const char *pattern, char first[PATH_SIZE])
{
    char full[3 * PATH_SIZE];
    snprintf(full, sizeof full, "%s/%s", cache_dir, pattern);
    glob_t found = {0};
    const size_t count = glob(full, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    snprintf(first, PATH_SIZE, "%s", count > 0 ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

static void make_folder(void)
{
    snprintf(temporary, sizeof temporary, "/tmp/cldeform-cache-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(temporary));
    snprintf(cache_dir, sizeof cache_dir, "%s/cache", temporary);
}

static int remove_one(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    ck_assert_int_eq(nftw(temporary, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

START_TEST(a_second_context_compiles_nothing)
{
    char path[PATH_SIZE];
    expect_run(NULL, miss);
    expect_run(NULL, hit);
    ck_assert_uint_eq(find_files("*", path), 1);
    expect_run("a newer driver", miss);
    ck_assert_uint_eq(find_files("*", path), 2);
}
END_TEST

static bool file_contains(const char *path, const char *word)
{
    FILE *file = fopen(path, "rb");
    ck_assert_ptr_nonnull(file);
    size_t matched = 0;
    for (int byte = 0; word[matched] && (byte = fgetc(file)) != EOF;)
        matched = byte == word[matched] ? matched + 1 : byte == word[0];
    fclose(file);
    return !word[matched];
}

/* PoCL puts "goffs0" in the name of the code that it makes for a launch. */
START_TEST(an_entry_holds_what_pocl_compiled_at_launch)
{
    char path[PATH_SIZE];
    ck_assert_int_eq(setenv("POCL_KERNEL_CACHE", "0", 1), 0);
    expect_run(NULL, miss);
    find_files("*", path);
    ck_assert_int_eq(file_contains(path, "goffs0"), on_pocl);
}
END_TEST

static void flip_byte(const char *path, long at)
{
    FILE *file = fopen(path, "r+b");
    ck_assert_ptr_nonnull(file);
    fseek(file, at, SEEK_SET);
    const int byte = fgetc(file);
    fseek(file, at, SEEK_SET);
    fputc(byte ^ 1, file);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(a_damaged_entry_is_rebuilt)
{
    char path[PATH_SIZE];
    struct stat entry;
    expect_run(NULL, miss);
    find_files("*", path);
    for (int damage = 0; damage < 5; damage++) {
        ck_assert_int_eq(stat(path, &entry), 0);
        const off_t places[] = {0, entry.st_size - 1, entry.st_size + 1, 7, entry.st_size - 100};
        if (damage < 3)
            ck_assert_int_eq(truncate(path, places[damage]), 0);
        else
            flip_byte(path, places[damage]);
        expect_run(NULL, rebuilt);
        expect_run(NULL, hit);
    }
}
END_TEST

START_TEST(a_foreign_entry_is_rebuilt)
{
    char ours[PATH_SIZE], theirs[PATH_SIZE];
    expect_run(NULL, miss);
    find_files("*", ours);
    ck_assert_int_eq(remove(ours), 0);
    expect_run("another driver", miss);
    find_files("*", theirs);
    ck_assert_int_eq(rename(theirs, ours), 0);
    expect_run(NULL, rebuilt);
    expect_run(NULL, hit);
}
END_TEST

START_TEST(an_unusable_folder_only_warns)
{
    FILE *in_the_way = fopen(cache_dir, "w");
    ck_assert_ptr_nonnull(in_the_way);
    fclose(in_the_way);
    expect_run(NULL, (tally){.compiles = 1, .warnings = 1});
}
END_TEST

START_TEST(a_writer_that_is_killed_does_no_harm)
{
    const pid_t writer = check_fork();
    if (writer == 0) {
        stop_in_next_write = true;
        expect_run(NULL, miss);
        _exit(EXIT_SUCCESS);
    }
    int state = 0;
    char path[PATH_SIZE];
    ck_assert_int_eq(waitpid(writer, &state, WUNTRACED), writer);
    ck_assert(WIFSTOPPED(state));
    ck_assert_uint_eq(find_files("*.bin.*", path), 1);

    expect_run(NULL, miss);
    ck_assert_int_eq(kill(writer, SIGKILL), 0);
    ck_assert_int_eq(waitpid(writer, &state, 0), writer);
    expect_run(NULL, hit);
}
END_TEST

START_TEST(a_context_keeps_to_its_limit)
{
    char path[PATH_SIZE];
    struct stat entry;
    expect_run(NULL, miss);
    find_files("*", path);
    ck_assert_int_eq(stat(path, &entry), 0);
    cache_limit = (size_t)entry.st_size * 3 / 2;
    expect_run("a newer driver", miss);
    ck_assert_int_ne(stat(path, &entry), 0);
    cache_limit = 100;
    expect_run(NULL, (tally){.compiles = 1, .warnings = 1});
    expect_run("a newer driver", hit);
}
END_TEST

static void give_pocl_an_empty_cache(void)
{
    char folder[2 * PATH_SIZE];
    snprintf(folder, sizeof folder, "%s/pocl", temporary);
    ck_assert(mkdir(folder, 0) == 0 && chmod(folder, 0777) == 0);
    ck_assert_int_eq(setenv("POCL_CACHE_DIR", folder, 1), 0);
}

static void ship_read_only(void)
{
    char made[sizeof cache_dir], pattern[sizeof cache_dir + 2];
    memcpy(made, cache_dir, sizeof made);
    snprintf(cache_dir, sizeof cache_dir, "%s/shipped", temporary);
    ck_assert_int_eq(rename(made, cache_dir), 0);
    snprintf(pattern, sizeof pattern, "%s/*", cache_dir);
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ck_assert_int_eq(chmod(found.gl_pathv[i], 0444), 0);
    globfree(&found);
    ck_assert_int_eq(chmod(cache_dir, 0555), 0);
    ck_assert_int_eq(chmod(temporary, 0755), 0);
}

START_TEST(a_shipped_cache_serves_another_user_who_cannot_write_it)
{
    enum { NOBODY = 65534 };
    ck_assert_int_eq(setenv("CLDEFORM_SELF_TEST", "1", 1), 0);
    const pid_t maker = check_fork();
    if (maker == 0) {
        expect_run(NULL, (tally){.compiles = 1, .self_tests = 1});
        _exit(EXIT_SUCCESS);
    }
    int state = -1;
    ck_assert_int_eq(waitpid(maker, &state, 0), maker);
    ck_assert_int_eq(state, 0);
    ship_read_only();
    give_pocl_an_empty_cache();

    const uid_t user = geteuid();
    ck_assert_int_eq(seteuid(user == 0 ? NOBODY : user), 0);
    ck_assert_int_ne(faccessat(AT_FDCWD, cache_dir, W_OK, AT_EACCESS), 0);
    cache_limit = 1; /* It binds only those who write. */
    expect_run(NULL, hit);
    ck_assert_int_eq(seteuid(user), 0);
    /* A change of user would keep LeakSanitizer out. */
    ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
    ck_assert_int_eq(chmod(cache_dir, 0700), 0);
}
END_TEST

START_TEST(every_cut_and_every_changed_bit_is_noticed)
{
    static const char body[] = "keybinary";
    unsigned char entry[CLDF_CACHE_HEADER_SIZE + sizeof body];
    const cldf_bytes whole = {entry, sizeof entry}, key = {(const unsigned char *)body, 3};
    cldf_bytes binary;
    memcpy(entry + CLDF_CACHE_HEADER_SIZE, body, sizeof body);
    cldf_cache_entry_seal(entry, key.size, sizeof body - key.size);
    ck_assert(cldf_cache_entry_parse(whole, key, &binary));
    ck_assert_str_eq((const char *)binary.data, "binary");

    for (size_t size = 0; size < sizeof entry; size++)
        ck_assert(!cldf_cache_entry_parse((cldf_bytes){entry, size}, key, &binary));
    for (size_t bit = 0; bit < 8 * sizeof entry; bit++) {
        entry[bit / 8] ^= 1U << bit % 8;
        ck_assert(!cldf_cache_entry_parse(whole, key, &binary));
        entry[bit / 8] ^= 1U << bit % 8;
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("disk cache");
    TCase *cases = tcase_create("cache");
    tcase_set_timeout(cases, 300);
    tcase_add_checked_fixture(cases, make_folder, remove_folder);
    tcase_add_test(cases, a_second_context_compiles_nothing);
    tcase_add_test(cases, an_entry_holds_what_pocl_compiled_at_launch);
    tcase_add_test(cases, a_damaged_entry_is_rebuilt);
    tcase_add_test(cases, a_foreign_entry_is_rebuilt);
    tcase_add_test(cases, an_unusable_folder_only_warns);
    tcase_add_test(cases, a_writer_that_is_killed_does_no_harm);
    tcase_add_test(cases, a_context_keeps_to_its_limit);
    tcase_add_test(cases, a_shipped_cache_serves_another_user_who_cannot_write_it);
    tcase_add_test(cases, every_cut_and_every_changed_bit_is_noticed);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

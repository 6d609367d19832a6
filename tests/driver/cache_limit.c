/* Which files the disk cache removes to stay within its limit. No driver takes part. */
#include "runtime/cache_entry.h"
#include "runtime/cache_folder.h"
#include "runtime/disk_cache.h"

#include <check.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS = 12, UNIT = 1000, LARGEST = 4 * UNIT, LIMIT = 10 * UNIT };
/* The header, five empty strings and a name of one letter. */
enum { OVERHEAD = CLDF_CACHE_HEADER_SIZE + 7 };

static char folder[] = "/tmp/cldeform-limit-XXXXXX";
static int warnings;

static void count_warning(void *user, int32_t level, const char *line)
{
    (void)user, (void)level, (void)line;
    warnings++;
}

static const cldf_device device;
static const cldf_logger logger = {CLDF_LOG_WARNING, count_warning, NULL};
static const cldf_disk_cache cache = {folder, LIMIT, &device, &logger};

static void enter_folder(void)
{
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
}

static void remove_file(void *user, const cldf_file_facts *file)
{
    (void)user;
    ck_assert_int_eq(remove(file->name), 0);
}

static void remove_folder(void)
{
    ck_assert_int_eq(cldf_folder_list(folder, remove_file, NULL), 0);
    ck_assert_int_eq(remove(folder), 0);
}

/* The entry's file has `size` bytes. */
static void store(int key, size_t size)
{
    unsigned char content[LARGEST];
    memset(content, key, sizeof content);
    const cldf_cache_name name = {"", (char[]){(char)('a' + key), 0}};
    ck_assert(cldf_disk_cache_store(&cache, name, (cldf_bytes){content, size - OVERHEAD}));
}

static bool take(void *key, cldf_bytes content)
{
    return content.data[content.size - 1] == *(int *)key;
}

static bool load(int key)
{
    const cldf_cache_name name = {"", (char[]){(char)('a' + key), 0}};
    return cldf_disk_cache_load(&cache, name, take, &key);
}

/* Adds up the sizes, and takes a minute off each time, so that the clock's grain cannot matter. */
static void age_file(void *bytes, const cldf_file_facts *file)
{
    const struct timespec then = {.tv_sec = file->modified_ns / 1000000000 - 60};
    ck_assert_int_eq(utimensat(AT_FDCWD, file->name, (struct timespec[]){then, then}, 0), 0);
    *(size_t *)bytes += file->size;
}

static size_t age_folder(void)
{
    size_t bytes = 0;
    ck_assert_int_eq(cldf_folder_list(folder, age_file, &bytes), 0);
    return bytes;
}

/* What the folder should hold. A size of 0 means no entry. */
typedef struct model {
    size_t sizes[KEYS];
    int used[KEYS];
} model;

static size_t shrink(model *m)
{
    for (;;) {
        size_t bytes = 0;
        int oldest = -1;
        for (int key = 0; key < KEYS; key++) {
            bytes += m->sizes[key];
            if (m->sizes[key] && (oldest < 0 || m->used[key] < m->used[oldest]))
                oldest = key;
        }
        if (bytes <= LIMIT)
            return bytes;
        m->sizes[oldest] = 0;
    }
}

START_TEST(the_least_recently_used_go_first)
{
    model m = {0};
    unsigned seed = (unsigned)_i;
    for (int step = 0; step < 300; step++) {
        const int key = rand_r(&seed) % KEYS;
        m.used[key] = step;
        if (rand_r(&seed) % 2) {
            m.sizes[key] = UNIT * (size_t)(1 + rand_r(&seed) % (LARGEST / UNIT));
            store(key, m.sizes[key]);
        } else {
            ck_assert_int_eq(load(key), m.sizes[key] > 0);
        }
        const size_t expected = shrink(&m);
        ck_assert_uint_eq(age_folder(), expected);
    }
    ck_assert_int_eq(warnings, 0);
}
END_TEST

static void make_file(const char *name, const char *start)
{
    ck_assert_int_eq(cldf_file_replace(name, cldf_bytes_of(start, strlen(start))), 0);
    ck_assert_int_eq(truncate(name, (off_t)2 * LIMIT), 0);
}

START_TEST(other_files_neither_count_nor_go)
{
    const char *const others[] = {"weights.bin", "0123456789abcdef.bin.backup",
                                  "0123456789ABCDEF.bin", "0123456789abcdef0.bin"};
    const char *untagged = "1111111111111111.bin", *link = "2222222222222222.bin",
               *subfolder = "3333333333333333.bin", *later_format = "4444444444444444.bin";
    for (size_t i = 0; i < CLDF_COUNT(others); i++)
        make_file(others[i], "cldfbin1");
    make_file(untagged, "cldf");
    make_file(later_format, "cldfbin2");
    ck_assert_int_eq(symlink(others[0], link), 0);
    ck_assert_int_eq(mkdir(subfolder, S_IRWXU), 0);
    age_folder();

    store(0, LARGEST);
    store(1, LARGEST);
    ck_assert(load(0) && load(1));
    ck_assert_int_ne(remove(later_format), 0);
    for (size_t i = 0; i < CLDF_COUNT(others); i++)
        ck_assert_int_eq(remove(others[i]), 0);
    ck_assert(remove(untagged) == 0 && remove(link) == 0 && remove(subfolder) == 0);
}
END_TEST

START_TEST(a_new_entry_outlives_those_dated_in_the_future)
{
    const char *name = "0123456789abcdef.bin";
    const struct timespec later = {.tv_sec = time(NULL) + 1000};
    make_file(name, "cldfbin1");
    ck_assert_int_eq(utimensat(AT_FDCWD, name, (struct timespec[]){later, later}, 0), 0);
    store(0, UNIT);
    ck_assert(load(0));
    ck_assert_uint_eq(age_folder(), UNIT);
}
END_TEST

/* An entry may vanish at any moment, but none is ever seen damaged, and nobody is warned. */
START_TEST(processes_share_a_full_folder)
{
    enum { PROCESSES = 4 };
    for (unsigned i = 0; i < PROCESSES; i++) {
        if (check_fork() != 0)
            continue;
        for (unsigned step = 0, seed = i; step < 300; step++)
            if (!load(rand_r(&seed) % KEYS))
                store(rand_r(&seed) % KEYS, LARGEST / 2);
        _exit(warnings != 0);
    }
    for (int i = 0, state = -1; i < PROCESSES; i++)
        ck_assert(wait(&state) > 0 && state == 0);
    ck_assert_uint_le(age_folder(), LIMIT);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("cache limit");
    TCase *cases = tcase_create("folder");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, enter_folder, remove_folder);
    tcase_add_loop_test(cases, the_least_recently_used_go_first, 0, 3);
    tcase_add_test(cases, other_files_neither_count_nor_go);
    tcase_add_test(cases, a_new_entry_outlives_those_dated_in_the_future);
    tcase_add_test(cases, processes_share_a_full_folder);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* What the suites share: one open device, its log, and short ways to run cases on it. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include "verify/runner.h"

#include <check.h>

/* Opened once for the process, on the profile that the command line names. */
extern verify_session shared;

/* A small case of each operator, by CLDF_OP_. The quick list compiles the same programs. */
extern const char *const plain_cases[VERIFY_OP_COUNT];

#define ASSERT_OK(expression) ck_assert_msg((expression) == CLDF_OK, "%s", cldf_last_error())
#define ASSERT_CL(expression) ck_assert_int_eq(expression, CL_SUCCESS)

/* The status is `expected`, and the message contains each of the listed strings. */
#define ASSERT_REFUSED(status, expected, ...)                                                      \
    assert_refused(status, expected, (const char *const[]){__VA_ARGS__, NULL})
void assert_refused(cldf_status status, cldf_status expected, const char *const *words);

/* Formats the text of a case, and parses it. */
verify_case case_of(const char *format, ...) CLDF_PRINTF(1);

/* A 2-D convolution with another window, size, batch, layout, offsets and scratch. */
verify_case with_random_window(verify_case test, int seed);

/* The device as it looks under a profile, such as "sm90,aligned". */
cldf_device with_profile(cldf_device device, const char *words);

/* NULL on Oclgrind with 226 KiB of local memory, and otherwise the reason to skip a suite. */
const char *unless_large_oclgrind(void);

/* The first kind of random case that has this operator and type, and a backward. */
int64_t first_kind(int op, uint32_t dtype);

/* Whether the path ran the case. It may decline, but a wrong result fails the test. */
bool try_case(verify_case test, const char *path);
/* The path takes both directions, and is right. */
void assert_whole_case(verify_case test, const char *path);
/* Every path that accepts is right, and so is the library's own choice, which may not decline. */
void assert_every_path(const verify_problem *problem);
void assert_case_on_every_path(verify_case test);
/* How many cases those two have run whole on a path, by its index for cldf_path_name. */
int runs_on_path(int op, size_t index);

/* A problem with its tensors on the shared device. */
typedef struct staged {
    verify_problem problem;
    verify_stage stage;
    cldf_report report;
    cldf_launch launch; /* For the shared queue, with the case's flags and the report. */
} staged;

void staged_open(staged *call, verify_case test);
void staged_close(staged *call);
cldf_status staged_call(staged *call, cldf_context *ctx, cldf_direction direction);
/* Fetches over the shared queue; see verify_stage_check. */
void staged_assert(staged *call, unsigned calls);

/* Everything that a context logs. */
typedef struct log_book {
    int counts[CLDF_LOG_TRACE + 1];
    char text[1 << 16];
} log_book;

/* A new context on the shared device and profile. book may be NULL. */
cldf_context *context_with(cldf_context_params params, log_book *book);
#define NEW_CONTEXT(book, ...) context_with(CLDF_INIT(cldf_context_params, __VA_ARGS__), book)

cl_command_queue new_queue(bool out_of_order);

/* Writes a new file for the caller to remove. The name is valid until the next call. */
const char *temporary_file(const char *text);

#endif

/* cldeform report: what info, check and bench say of a device, in one file that is fit to publish.
 *
 * Each part is a process of its own that prints into a log. So a driver's own messages are kept,
 * and a crash ends only one part. */
#include "command.h"
#include "engines/engine.h"
#include "files.h"
#include "redact.h"
#include "system/system.h"
#include "workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HEADING "cldeform report"

enum { MOST_LOG_BYTES = 64 << 20 };

static char log_path[CLDF_PATH_SIZE];
static int failed_parts;

static void remove_log(void)
{
    remove(log_path);
}

static void begin(void)
{
    file_check_destination(given.out, HEADING, "report");
    /* The report's own temporary file must have another name than the log. */
    char path[CLDF_PATH_SIZE];
    snprintf(path, sizeof path, "%s.log", given.out);
    FILE *log = system_create_beside(path, log_path);
    if (!log || fclose(log) != 0 || atexit(remove_log) != 0)
        fail("cannot write %s: %s", given.out, strerror(errno));
}

static FILE *open_log(void)
{
    FILE *log = fopen(log_path, "ab");
    if (!log)
        fail("cannot write %s: %s", log_path, strerror(errno));
    return log;
}

/* After each part, since the next may hang the machine. */
static void save(void)
{
    size_t size = 0;
    char *log = file_read(log_path, MOST_LOG_BYTES, &size);
    FILE *out = file_create(NULL, given.out);
    const uint32_t version = cldf_version();
    fprintf(out, HEADING ", version %u.%u.%u\n", version >> 16, (version >> 8) & 0xFF,
            version & 0xFF);
    redact(log, size, out);
    files_commit();
    free(log);
}

/* Runs a command with these words, up to a NULL, and with those of our options that it takes. */
static void run_part(const char *title, unsigned command, const char *const *words)
{
    option_words line = {.words = {REPORT_PART, log_path}};
    for (int i = 0; words[i]; i++)
        line.words[2 + i] = words[i];
    options_repeat(command, &line);
    printf("%s\n", title);
    fflush(stdout);
    FILE *log = open_log();
    fprintf(log, "\n==== %s ====\n\n", title);
    fclose(log);
    save();

    system_peer child;
    cldf_error_text how;
    if (!system_spawn(line.words, &child))
        fail("cannot start a part of the report: %s", strerror(errno));
    if (!system_reap(&child, &how)) {
        failed_parts++;
        log = open_log();
        fprintf(log, "THIS PART FAILED: %s\n", how.text);
        fclose(log);
    }
    save();
}
#define PART(title, command, ...) run_part(title, command, (const char *[]){__VA_ARGS__, NULL})

/* Naming the path "tensor" runs a matrix engine even while it is off. */
static void check_and_time(const cldf_device *device, uint32_t dtype)
{
    const bool has_engine = cldf_matrix_engine(device, dtype, 0) != NULL;
    const char *types = verify_dtype_words[dtype];
    if (given.replay) {
        PART("Checks", CHECK, "check");
    } else {
        types = "f16,bf16";
        PART("Checks", CHECK, "check", "--quick");
        if (has_engine)
            PART("Checks of the matrix engine", CHECK, "check", "--op", "deform-conv", "--path",
                 "tensor", "--dtype", types);
        given.replay = device->is_gpu ? "n=8 c=128 in=64x64 pad=1 layout=nhwc"
                                      : "c=128 in=32x32 pad=1 layout=nhwc";
    }
    PART("Speed of the plain engine", BENCH, "bench", "--dtype", types, "--path", "gather",
         "--profile");
    if (has_engine)
        PART("Speed of the matrix engine", BENCH, "bench", "--dtype", types, "--path", "tensor",
             "--profile");
}

void command_report(void)
{
    verify_case test = {.dtype = CLDF_F16};
    if (given.replay && verify_case_parse(given.replay, &test) != CLDF_OK)
        misuse("--case: %s", cldf_last_error());
    if (given.replay && test.op != CLDF_OP_DEFORM_CONV)
        option_refuse(&given.replay, "a case of deform-conv");
    workers_configure(true);
    begin();
    PART("Devices", INFO, "info");
    if (session_open(true) == CLDF_OK) {
        const cldf_device device = session.ctx->device;
        verify_session_close(&session);
        session = (verify_session){0};
        check_and_time(&device, (uint32_t)test.dtype);
    } else { /* This records why. */
        PART("Checks", CHECK, "check");
    }
    printf("Saved %s; %d of its parts failed. Nothing was sent. Read it before you publish it.\n",
           given.out, failed_parts);
}

void report_part_begin(const char *log)
{
    system_peer parent;
    if (!freopen(log, "ab", stdout) || !freopen(log, "ab", stderr) || !system_join_parent(&parent))
        exit(EXIT_FAILURE);
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stderr, NULL, _IONBF, 0);
}

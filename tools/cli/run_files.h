/* Runs a problem whose operands come from .npy files, and whose results go to a folder. */
#ifndef CLDF_CLI_RUN_FILES_H
#define CLDF_CLI_RUN_FILES_H

#include "npy.h"
#include "session.h"
#include "verify/problem.h"

enum { FILE_OPERANDS = VERIFY_GRAD_OUTPUT + 1 };

typedef struct file_job {
    const char *files[FILE_OPERANDS]; /* NULL: absent. */
    const char *folder, *path;
    session_options session;
    npy_array arrays[VERIFY_SLOT_COUNT]; /* The caller frees their data. */
    verify_problem problem;              /* Only its case and axes are set. */
} file_job;

/* Fills the operands' arrays. */
cldf_status file_job_read(file_job *job);
/* Converts an operand, if present. */
cldf_status file_job_convert(file_job *job, int slot, uint32_t dtype);
/* Runs forward, and backward if there is a grad_output. No result replaces an earlier file until
 * all of them are written. */
cldf_status file_job_execute(file_job *job);

#endif

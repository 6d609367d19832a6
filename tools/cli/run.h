/* A run whose operands come from .npy files, and whose results go to the folder of --out. */
#ifndef CLDF_CLI_RUN_H
#define CLDF_CLI_RUN_H

#include "npy.h"
#include "verify/problem.h"

enum { FILE_OPERANDS = VERIFY_GRAD_OUTPUT + 1 };

typedef struct file_job {
    const char *files[FILE_OPERANDS]; /* NULL: absent. */
    npy_array arrays[VERIFY_SLOT_COUNT];
    verify_problem problem; /* The caller sets its case and axes. */
} file_job;

/* Fills the operands' arrays. */
void file_job_read(file_job *job);
/* Converts an operand, if present. */
void file_job_convert(file_job *job, int slot, uint32_t dtype);
/* Runs forward, and backward if there is a grad_output. No result replaces an earlier file until
 * all of them are written. */
void file_job_execute(file_job *job);

#endif

#include "run_files.h"

#include "base/dtype.h"
#include "files.h"
#include "measure.h"
#include "operators/operator.h"
#include "verify/allocate.h"
#include "verify/layout.h"

#include <stdlib.h>

static cldf_status blame_file(const file_job *job, int slot, cldf_status status)
{
    if (status == CLDF_OK)
        return CLDF_OK;
    return cldf_fail(status, "%s (%s): %s", job->files[slot], verify_slot_name(&job->problem, slot),
                     cldf_last_error());
}

cldf_status file_job_read(file_job *job)
{
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        if (!job->files[slot])
            continue;
        char *bytes = NULL;
        size_t size = 0;
        CLDF_TRY(file_read(job->files[slot], SIZE_MAX / 2, &bytes, &size));
        cldf_status status = npy_parse(bytes, size, &job->arrays[slot]);
        free(bytes);
        if (status == CLDF_OK && job->arrays[slot].view.rank == 0)
            status = cldf_invalid("this is a single number with no axes; save an array");
        CLDF_TRY(blame_file(job, slot, status));
    }
    return CLDF_OK;
}

cldf_status file_job_convert(file_job *job, int slot, uint32_t dtype)
{
    npy_array *array = &job->arrays[slot];
    if (!job->files[slot] || array->view.dtype == dtype)
        return CLDF_OK;
    printf("Converting %s from %s to %s\n", verify_slot_name(&job->problem, slot),
           cldf_dtype_name(array->view.dtype), cldf_dtype_name(dtype));
    return blame_file(job, slot, npy_convert(array, dtype));
}

static void declare(file_job *job, int slot, cldf_tensor view, uint32_t dtype)
{
    view.dtype = dtype;
    layout_set_dense(&view);
    job->arrays[slot].view = view;
    job->problem.tensors[slot] =
        (verify_tensor){.used = view.rank, .view = view, .count = layout_count(&view)};
}

/* The library gives the output's shape, and later judges those of the operands. */
static cldf_status declare_tensors(file_job *job)
{
    const npy_array *arrays = job->arrays;
    cldf_tensor output = {0};
    for (int slot = 0; slot < FILE_OPERANDS; slot++)
        declare(job, slot, arrays[slot].view, arrays[slot].view.dtype);
    CLDF_TRY(verify_problem_shape(&job->problem, &output));
    declare(job, VERIFY_OUTPUT, output, arrays[VERIFY_INPUT].view.dtype);
    if (verify_operator_of(&job->problem)->selects) {
        declare(job, VERIFY_INDICES, output, CLDF_I64);
        declare(job, VERIFY_GIVEN_INDICES, output, CLDF_I64);
    }
    /* Pooling may have integer values beside floating-point gradients. */
    for (int slot = 0; slot <= VERIFY_BIAS && job->files[VERIFY_GRAD_OUTPUT]; slot++)
        declare(job, VERIFY_GRAD_INPUT + slot, arrays[slot].view,
                arrays[slot == VERIFY_INPUT ? VERIFY_GRAD_OUTPUT : slot].view.dtype);
    return CLDF_OK;
}

static cldf_status compute(file_job *job, verify_trial *trial, buffers *held)
{
    const verify_session *session = trial->session;
    const int directions = job->files[VERIFY_GRAD_OUTPUT] ? 2 : 1;
    if (job->arrays[VERIFY_INPUT].view.dtype == CLDF_F64 && !session->ctx->device.fp64)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                         "the input is f64, which %s lacks; add --dtype f32",
                         session->ctx->device.name);
    /* Mistakes in the shapes come out here, before any memory is spent on results. */
    for (int direction = 0; direction < directions; direction++)
        CLDF_TRY(verify_trial_prepare(trial, (cldf_direction)direction));
    CLDF_TRY(buffers_allocate(session, &job->problem, held));
    trial->problem = &held->problem;
    for (int slot = 0; slot < FILE_OPERANDS; slot++)
        if (held->bytes[slot])
            CLDF_TRY(VERIFY_QUEUE(session, write, &held->memory[slot], job->arrays[slot].data,
                                  (size_t)held->bytes[slot]));
    progress_clear();
    printf("Device: %s\n", session->ctx->device.name);
    for (int direction = 0; direction < directions; direction++) {
        const cldf_report *report = &trial->reports[direction];
        progress_show("Running %s", verify_direction_names[direction]);
        CLDF_TRY(verify_trial_call(trial, NULL, (cldf_direction)direction));
        CLDF_TRY(VERIFY_DEVICE(session, finish, &session->launch));
        progress_clear();
        printf("Path (%s): %s%s%s\n", verify_direction_names[direction], report->path,
               report->engine ? ", engine " : "", report->engine ? report->engine : "");
    }
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++) {
        job->arrays[slot].data = verify_allocate(held->bytes[slot], 1);
        if (held->bytes[slot])
            CLDF_TRY(VERIFY_QUEUE(session, read, job->arrays[slot].data, &held->memory[slot],
                                  (size_t)held->bytes[slot]));
    }
    return CLDF_OK;
}

static cldf_status write_results(const file_job *job, pending_file files[VERIFY_SLOT_COUNT])
{
    CLDF_TRY(file_make_folder(job->folder));
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++) {
        if (!job->problem.tensors[slot].used)
            continue;
        char name[32];
        snprintf(name, sizeof name, "%s.npy", verify_slot_name(&job->problem, slot));
        CLDF_TRY(pending_open(&files[slot], job->folder, name));
        for (int operand = 0; operand < FILE_OPERANDS; operand++)
            if (job->files[operand] && file_is_same(files[slot].path, job->files[operand]))
                return cldf_invalid("%s would replace the %s file; choose another --out folder",
                                    files[slot].path, verify_slot_name(&job->problem, operand));
        npy_write(files[slot].stream, &job->arrays[slot]);
        CLDF_TRY(pending_close(&files[slot]));
    }
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++) {
        const cldf_tensor *view = &job->arrays[slot].view;
        if (!job->problem.tensors[slot].used)
            continue;
        CLDF_TRY(pending_commit(&files[slot]));
        printf("Wrote %s: %s %s%s\n", files[slot].path,
               cldf_shape_format((int)view->rank, view->shape).text, cldf_dtype_name(view->dtype),
               view->dtype == CLDF_BF16 ? ", stored as f32" : "");
    }
    return CLDF_OK;
}

cldf_status file_job_execute(file_job *job)
{
    CLDF_TRY(declare_tensors(job));
    verify_session session;
    cldf_status status = session_open(&job->session, false, &session);
    if (status == CLDF_OK) {
        buffers held = {0};
        verify_trial trial;
        verify_trial_begin(&trial, &session, &job->problem, job->path);
        status = compute(job, &trial, &held);
        buffers_release(&held);
    }
    verify_session_close(&session);
    CLDF_TRY(status);

    pending_file files[VERIFY_SLOT_COUNT] = {0};
    status = write_results(job, files);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        pending_discard(&files[slot]);
    return status;
}

#include "run.h"

#include "base/dtype.h"
#include "files.h"
#include "measure.h"
#include "operators/operator.h"
#include "system/system.h"
#include "verify/allocate.h"
#include "verify/layout.h"

#include <stdlib.h>

static void require_of_file(const file_job *job, int slot, cldf_status status)
{
    if (status != CLDF_OK)
        fail("%s (%s): %s", job->files[slot], verify_slot_name(&job->problem, slot),
             cldf_last_error());
}

void file_job_read(file_job *job)
{
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        if (!job->files[slot])
            continue;
        size_t size = 0;
        char *bytes = file_read(job->files[slot], SIZE_MAX / 2, &size);
        require_of_file(job, slot, npy_parse(bytes, size, &job->arrays[slot]));
        free(bytes);
    }
}

void file_job_convert(file_job *job, int slot, uint32_t dtype)
{
    npy_array *array = &job->arrays[slot];
    if (!job->files[slot] || array->view.dtype == dtype)
        return;
    printf("Converting %s from %s to %s\n", verify_slot_name(&job->problem, slot),
           cldf_dtype_name(array->view.dtype), cldf_dtype_name(dtype));
    require_of_file(job, slot, npy_convert(array, dtype));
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
static void declare_tensors(file_job *job)
{
    const npy_array *arrays = job->arrays;
    cldf_tensor output = {0};
    for (int slot = 0; slot < FILE_OPERANDS; slot++)
        declare(job, slot, arrays[slot].view, arrays[slot].view.dtype);
    require(verify_problem_shape(&job->problem, &output));
    declare(job, VERIFY_OUTPUT, output, arrays[VERIFY_INPUT].view.dtype);
    if (verify_operator_of(&job->problem)->selects) {
        declare(job, VERIFY_INDICES, output, CLDF_I64);
        declare(job, VERIFY_GIVEN_INDICES, output, CLDF_I64);
    }
    /* Pooling may have integer values beside floating-point gradients. */
    for (int slot = 0; slot <= VERIFY_BIAS && job->files[VERIFY_GRAD_OUTPUT]; slot++)
        declare(job, VERIFY_GRAD_INPUT + slot, arrays[slot].view,
                arrays[slot == VERIFY_INPUT ? VERIFY_GRAD_OUTPUT : slot].view.dtype);
}

static void compute(const file_job *job, buffers *held)
{
    const cldf_device *device = &session.ctx->device;
    if (job->arrays[VERIFY_INPUT].view.dtype == CLDF_F64 && !device->fp64)
        fail("the input is f64, which %s lacks; add --dtype f32", device->name);
    require(buffers_allocate(&job->problem, held));
    for (int slot = 0; slot < FILE_OPERANDS; slot++)
        if (held->bytes[slot])
            require(VERIFY_QUEUE(&session, write, &held->memory[slot], job->arrays[slot].data,
                                 (size_t)held->bytes[slot]));
    printf("Device: %s\n", device->name);
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        const cldf_report *report = &held->trial.reports[direction];
        if (!verify_trial_has(&held->trial, direction))
            continue;
        require(verify_trial_call(&held->trial, NULL, direction));
        progress_show("Running %s", verify_direction_names[direction]);
        require(VERIFY_DEVICE(&session, finish, &session.launch));
        progress_clear();
        printf("Path (%s): %s%s%s\n", verify_direction_names[direction], report->path,
               report->engine ? ", engine " : "", report->engine ? report->engine : "");
    }
}

static void save_result(file_job *job, const buffers *held, int slot)
{
    char path[CLDF_PATH_SIZE];
    const int folder = snprintf(path, sizeof path, "%.4000s/", given.out);
    snprintf(path + folder, sizeof path - (size_t)folder, "%s.npy",
             verify_slot_name(&job->problem, slot));
    for (int i = 0; i < FILE_OPERANDS; i++)
        if (job->files[i] && system_same_file(job->files[i], path))
            fail("%s would replace the %s file; choose another --out folder", path,
                 verify_slot_name(&job->problem, i));
    npy_array *array = &job->arrays[slot];
    array->data = verify_allocate(held->bytes[slot], 1);
    if (held->bytes[slot])
        require(VERIFY_QUEUE(&session, read, array->data, &held->memory[slot],
                             (size_t)held->bytes[slot]));
    npy_write(file_create(given.out, path + folder), array);
    printf("Writing %s: %s %s%s\n", path,
           cldf_shape_format((int)array->view.rank, array->view.shape).text,
           cldf_dtype_name(array->view.dtype),
           array->view.dtype == CLDF_BF16 ? ", stored as f32" : "");
}

void file_job_execute(file_job *job)
{
    buffers held;
    declare_tensors(job);
    require(session_open(false));
    compute(job, &held);
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++)
        if (job->problem.tensors[slot].used)
            save_result(job, &held, slot);
    files_commit();
    buffers_release(&held);
}

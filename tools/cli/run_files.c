#include "run_files.h"

#include "backend/opencl/error.h"
#include "base/dtype.h"
#include "files.h"
#include "progress.h"
#include "verify/layout.h"

#include <stdlib.h>
#include <string.h>

static cldf_status blame_file(const file_job *run, int slot, cldf_status status)
{
    if (status == CLDF_OK)
        return CLDF_OK;
    return cldf_fail(status, "%s (%s): %s", run->paths[slot], slot_names[slot], cldf_last_error());
}

cldf_status file_job_read(file_job *run)
{
    for (int slot = 0; slot < SLOT_OUTPUT; slot++) {
        if (run->paths[slot] == NULL)
            continue;
        char *bytes = NULL;
        size_t size = 0;
        CLDF_TRY(file_read(run->paths[slot], SIZE_MAX / 2, &bytes, &size));
        cldf_status status = npy_parse(bytes, size, &run->arrays[slot]);
        free(bytes);
        if (status == CLDF_OK && run->arrays[slot].rank == 0)
            status = cldf_invalid("this is a single number with no axes; save an array");
        CLDF_TRY(blame_file(run, slot, status));
    }
    return CLDF_OK;
}

cldf_status file_job_bind(file_job *run, int slot, uint32_t dtype)
{
    npy_array *array = &run->arrays[slot];
    if (run->paths[slot] == NULL)
        return CLDF_OK;
    if (array->dtype != dtype)
        printf("Converting %s from %s to %s\n", slot_names[slot], cldf_dtype_name(array->dtype),
               cldf_dtype_name(dtype));
    CLDF_TRY(blame_file(run, slot, npy_convert(array, dtype)));
    job_set(&run->problem, slot, dtype, array->rank, array->shape);
    return CLDF_OK;
}

static int direction_count(const file_job *run)
{
    return job_has(&run->problem, SLOT_GRAD_OUTPUT) ? 2 : 1;
}

static cldf_status check_destinations(const file_job *run)
{
    for (int result = SLOT_OUTPUT; result < SLOT_COUNT; result++) {
        char path[PATH_MAX];
        CLDF_TRY(file_join(path, run->folder, slot_names[result], ".npy"));
        for (int slot = 0; slot < SLOT_OUTPUT && job_has(&run->problem, result); slot++) {
            if (run->paths[slot] != NULL && file_is_same(path, run->paths[slot]))
                return cldf_invalid("%s would replace the %s file; choose another --out folder",
                                    path, slot_names[slot]);
        }
    }
    return CLDF_OK;
}

/* Mistakes in the shapes come out here, before any memory is spent on results. */
static cldf_status prepare(const file_job *run, cldf_context *ctx)
{
    if (run->problem.tensors[SLOT_INPUT].dtype == CLDF_F64 && !ctx->device.fp64)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                         "the input is f64, which %s lacks; add --dtype f32", ctx->device.name);
    cldf_launch launch = run->launch;
    launch.flags |= CLDF_PREPARE_ONLY;
    for (int direction = 0; direction < direction_count(run); direction++)
        CLDF_TRY(job_call(&run->problem, ctx, (cldf_direction)direction, &launch));
    return CLDF_OK;
}

static cldf_status upload(const file_job *run, cl_command_queue queue)
{
    cl_int code = CL_SUCCESS;
    for (int slot = 0; slot < SLOT_OUTPUT && code == CL_SUCCESS; slot++) {
        const size_t bytes = (size_t)job_bytes(&run->problem, slot);
        if (bytes > 0)
            code = clEnqueueWriteBuffer(queue, run->problem.tensors[slot].memory.buffer, CL_TRUE, 0,
                                        bytes, run->arrays[slot].data, 0, NULL, NULL);
    }
    return cldf_opencl_check(code, "writing a buffer");
}

static cldf_status download(file_job *run, int slot, cl_command_queue queue)
{
    const cldf_tensor *tensor = &run->problem.tensors[slot];
    const size_t bytes = (size_t)job_bytes(&run->problem, slot);
    npy_array *array = &run->arrays[slot];
    *array =
        (npy_array){.dtype = tensor->dtype, .rank = tensor->rank, .count = layout_count(tensor)};
    memcpy(array->shape, tensor->shape, sizeof array->shape);
    array->data = malloc(bytes + 1);
    if (array->data == NULL)
        return cldf_fail(CLDF_ERROR_MEMORY, "%s does not fit in memory", slot_names[slot]);
    if (bytes == 0)
        return CLDF_OK;
    return cldf_opencl_check(clEnqueueReadBuffer(queue, tensor->memory.buffer, CL_TRUE, 0, bytes,
                                                 array->data, 0, NULL, NULL),
                             "reading a buffer");
}

static cldf_status compute(file_job *run, const session *device)
{
    CLDF_TRY(prepare(run, device->ctx));
    CLDF_TRY(job_allocate(&run->problem, device->ctx));
    CLDF_TRY(upload(run, device->queue));
    progress_clear();
    printf("Device: %s\n", device->ctx->device.name);
    for (int direction = 0; direction < direction_count(run); direction++) {
        cldf_report report = {.struct_size = sizeof report};
        cldf_launch launch = run->launch;
        launch.queue = device->queue;
        launch.report = &report;
        progress_show("Running %s", direction_names[direction]);
        CLDF_TRY(job_call(&run->problem, device->ctx, (cldf_direction)direction, &launch));
        CLDF_TRY(cldf_opencl_check(clFinish(device->queue), "running the kernels"));
        progress_clear();
        printf("Path (%s): %s\n", direction_names[direction], report.path);
    }
    for (int slot = SLOT_OUTPUT; slot < SLOT_COUNT; slot++) {
        if (job_has(&run->problem, slot))
            CLDF_TRY(download(run, slot, device->queue));
    }
    return CLDF_OK;
}

static cldf_status write_results(const file_job *run, pending_file files[SLOT_COUNT])
{
    CLDF_TRY(file_make_folder(run->folder));
    for (int slot = SLOT_OUTPUT; slot < SLOT_COUNT; slot++) {
        if (!job_has(&run->problem, slot))
            continue;
        char path[PATH_MAX];
        CLDF_TRY(file_join(path, run->folder, slot_names[slot], ".npy"));
        CLDF_TRY(pending_open(&files[slot], path));
        npy_write(files[slot].stream, &run->arrays[slot]);
        CLDF_TRY(pending_close(&files[slot]));
    }
    for (int slot = SLOT_OUTPUT; slot < SLOT_COUNT; slot++) {
        const npy_array *array = &run->arrays[slot];
        if (!job_has(&run->problem, slot))
            continue;
        CLDF_TRY(pending_commit(&files[slot]));
        printf("Wrote %s: %s %s%s\n", files[slot].path,
               cldf_shape_format((int)array->rank, array->shape).text,
               cldf_dtype_name(array->dtype), array->dtype == CLDF_BF16 ? ", stored as f32" : "");
    }
    return CLDF_OK;
}

cldf_status file_job_execute(file_job *run)
{
    CLDF_TRY(job_add_output(&run->problem));
    if (direction_count(run) == 2)
        job_add_gradients(&run->problem);
    CLDF_TRY(check_destinations(run));

    session device;
    cldf_status status = session_open(&run->device, &device);
    if (status == CLDF_OK)
        status = compute(run, &device);
    job_release(&run->problem);
    session_close(&device);
    CLDF_TRY(status);

    pending_file files[SLOT_COUNT] = {0};
    status = write_results(run, files);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        pending_discard(&files[slot]);
    return status;
}

void file_job_free(file_job *run)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        free(run->arrays[slot].data);
}

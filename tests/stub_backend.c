#include "stub_backend.h"

#include <stdlib.h>
#include <string.h>

void (*stub_on_kernel)(const stub_program *program, const char *name);

static cldf_status check_launch(cldf_backend *self, const cldf_launch *launch)
{
    (void)self;
    return launch->flags & CLDF_PREPARE_ONLY ? CLDF_OK : cldf_invalid("the stub runs nothing");
}

static cldf_status inspect(cldf_backend *self, const cldf_launch *launch, const cldf_memory *memory,
                           const char *name, cldf_memory_facts *facts)
{
    (void)self, (void)launch, (void)name;
    *facts = (cldf_memory_facts){.root = memory->buffer,
                                 .root_offset = (int64_t)memory->offset,
                                 .offset = memory->offset,
                                 .size = *(const size_t *)memory->buffer};
    return CLDF_OK;
}

static cldf_status compile(cldf_backend *self, const cldf_program_text *text, void **program)
{
    (void)self;
    static int count;
    stub_program *made = *program = malloc(sizeof *made);
    if (!made)
        abort();
    *made = (stub_program){++count, strdup(text->source), strdup(text->options)};
    return CLDF_OK;
}

static cldf_status find_kernel(cldf_backend *self, void *program, const char *name, void **kernel,
                               int *max_group_size)
{
    (void)self;
    if (stub_on_kernel)
        stub_on_kernel(program, name);
    *kernel = program;
    *max_group_size = 1 << 20;
    return CLDF_OK;
}

static void free_program(cldf_backend *self, void *program)
{
    (void)self;
    free(((stub_program *)program)->source);
    free(((stub_program *)program)->options);
    free(program);
}

static void do_nothing(cldf_backend *self)
{
    (void)self;
}

cldf_device stub_device(cldf_family family)
{
    return (cldf_device){.name = "stub",
                         .family = family,
                         .is_gpu = family != CLDF_FAMILY_CPU,
                         .compute_units = 16,
                         .max_group_size = 1024,
                         .max_argument_bytes = 1024,
                         .float_vector_width = family == CLDF_FAMILY_CPU ? 8 : 1,
                         .local_bytes = 64 << 10,
                         .max_alloc_bytes = INT64_C(16) << 30,
                         .global_bytes = INT64_C(64) << 30,
                         .fp64 = true,
                         .int64_atomics = true};
}

cldf_status stub_open(const cldf_device *device, verify_session *session)
{
    static const cldf_backend_table table = {.name = "stub",
                                             .check_launch = check_launch,
                                             .inspect = inspect,
                                             .compile = compile,
                                             .kernel = find_kernel,
                                             .free_program = free_program,
                                             .trim = do_nothing,
                                             .destroy = do_nothing};
    static cldf_backend backend = {&table};
    *session = (verify_session){.launch.struct_size = sizeof(cldf_launch)};
    return cldf_context_adopt(&backend, device, NULL, &session->ctx);
}

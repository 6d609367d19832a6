#include "runtime/program.h"

#include "os/os.h"
#include "runtime/source.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 256 };

typedef struct named_kernel {
    struct named_kernel *next;
    const char *name;
    cldf_kernel kernel;
} named_kernel;

typedef struct program {
    struct program *next;
    uint64_t hash;
    cldf_spec spec;
    cldf_lock lock; /* Guards the fields below, and is held while building. */
    void *handle;
    bool save_again; /* Its cache entry lacks the machine code that launches add. */
    char *compiler_error;
    named_kernel *kernels;
} program;

struct cldf_programs {
    cldf_backend *backend;
    const cldf_disk_cache *cache;
    cldf_lock lock;
    program *buckets[BUCKETS]; /* Lists only grow, and at the head. */
    size_t count;
};

/* A program with its text spelled out. */
typedef struct build {
    const cldf_programs *owner;
    program *program;
    char *source, options[CLDF_OPTIONS_SIZE];
    cldf_program_text text;
} build;

cldf_status cldf_programs_create(cldf_backend *backend, const cldf_disk_cache *cache,
                                 cldf_programs **programs)
{
    *programs = calloc(1, sizeof **programs);
    if (!*programs)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context's programs");
    (*programs)->backend = backend;
    (*programs)->cache = cache;
    cldf_lock_init(&(*programs)->lock);
    return CLDF_OK;
}

static program *find_or_add(cldf_programs *programs, const cldf_spec *spec)
{
    const uint64_t hash = cldf_spec_hash(spec);
    cldf_lock_acquire(&programs->lock);
    program **bucket = &programs->buckets[hash % BUCKETS], *found = *bucket;
    while (found && !(found->hash == hash && cldf_spec_equals(&found->spec, spec)))
        found = found->next;
    if (!found) {
        found = calloc(1, sizeof *found);
        if (found) {
            *found = (program){.next = *bucket, .hash = hash, .spec = *spec};
            cldf_lock_init(&found->lock);
            *bucket = found;
            programs->count++;
        }
    }
    cldf_lock_release(&programs->lock);
    return found;
}

/* The caller frees b->source. */
static cldf_status spell_out(const cldf_programs *programs, program *subject, build *b)
{
    b->owner = programs;
    b->program = subject;
    cldf_spec_options(&subject->spec, b->options);
    const cldf_status status = cldf_source_expand(subject->spec.file, &b->source);
    b->text = (cldf_program_text){b->source, b->options, subject->spec.register_limit};
    return status;
}

static cldf_cache_name cache_name(const build *b)
{
    return (cldf_cache_name){b->options, b->source};
}

static bool store(const build *b, bool early)
{
    const cldf_disk_cache *cache = b->owner->cache;
    if (!cache->folder)
        return false;
    unsigned char *data = NULL;
    size_t size = 0;
    bool stored = false;
    if (CLDF_BACKEND(b->owner->backend, binary, b->program->handle, &b->text, early, &data,
                     &size) == CLDF_OK)
        stored = cldf_disk_cache_store(cache, cache_name(b), (cldf_bytes){data, size});
    else
        cldf_log(cache->logger, CLDF_LOG_WARNING, "a program was not cached in %s: %s",
                 cache->folder, cldf_last_error());
    free(data);
    return stored;
}

static bool load_binary(void *user, cldf_bytes binary)
{
    const build *b = user;
    return CLDF_BACKEND(b->owner->backend, load, &b->text, binary, &b->program->handle) == CLDF_OK;
}

static cldf_status compile(const build *b)
{
    const cldf_disk_cache *cache = b->owner->cache;
    program *subject = b->program;
    cldf_log(cache->logger, CLDF_LOG_INFO, "compiling %s %s", subject->spec.file, b->options);
    const cldf_status status = CLDF_BACKEND(b->owner->backend, compile, &b->text, &subject->handle);
    if (status == CLDF_OK)
        subject->save_again = store(b, true) && cache->device->compiles_at_launch;
    /* Other failures, such as a lack of memory, may pass, so the next call tries again. */
    if (status == CLDF_ERROR_BUILD) {
        cldf_set_error("%s did not compile for %s with %s: %s", subject->spec.file,
                       cache->device->name, b->options, cldf_last_error());
        subject->compiler_error = strdup(cldf_last_error());
    }
    return status;
}

static cldf_status load_or_compile(const cldf_programs *programs, program *subject)
{
    if (subject->compiler_error)
        return cldf_fail(CLDF_ERROR_BUILD, "%s", subject->compiler_error);
    build b;
    cldf_status status = spell_out(programs, subject, &b);
    if (status == CLDF_OK &&
        !cldf_disk_cache_load(programs->cache, cache_name(&b), load_binary, &b))
        status = compile(&b);
    free(b.source);
    return status;
}

static cldf_status find_kernel(const cldf_programs *programs, program *subject, const char *name,
                               cldf_kernel *kernel)
{
    for (const named_kernel *known = subject->kernels; known; known = known->next)
        if (strcmp(known->name, name) == 0) {
            *kernel = known->kernel;
            return CLDF_OK;
        }
    if (!subject->handle)
        CLDF_TRY(load_or_compile(programs, subject));
    CLDF_TRY(CLDF_BACKEND(programs->backend, kernel, subject->handle, name, &kernel->handle,
                          &kernel->max_group_size));
    named_kernel *added = malloc(sizeof *added);
    if (!added)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the kernel %s", name);
    *added = (named_kernel){subject->kernels, name, *kernel};
    subject->kernels = added;
    return CLDF_OK;
}

cldf_status cldf_programs_kernel(cldf_programs *programs, const cldf_spec *spec, const char *name,
                                 cldf_kernel *kernel)
{
    if (spec->define_count > CLDF_MAX_DEFINES)
        return cldf_fail(CLDF_ERROR_BUILD, "%s has %d macros, and %d fit", spec->file,
                         spec->define_count, CLDF_MAX_DEFINES);
    program *subject = find_or_add(programs, spec);
    if (!subject)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the program %s", spec->file);
    cldf_lock_acquire(&subject->lock);
    const cldf_status status = find_kernel(programs, subject, name, kernel);
    cldf_lock_release(&subject->lock);
    return status;
}

static void save_again(const cldf_programs *programs, program *subject)
{
    cldf_lock_acquire(&subject->lock);
    if (subject->save_again) {
        build b;
        if (spell_out(programs, subject, &b) == CLDF_OK)
            store(&b, false);
        free(b.source);
        subject->save_again = false;
    }
    cldf_lock_release(&subject->lock);
}

void cldf_programs_save(cldf_programs *programs)
{
    for (int i = 0; i < BUCKETS; i++) {
        cldf_lock_acquire(&programs->lock);
        program *subject = programs->buckets[i];
        cldf_lock_release(&programs->lock);
        for (; subject; subject = subject->next)
            save_again(programs, subject);
    }
}

size_t cldf_programs_count(cldf_programs *programs)
{
    cldf_lock_acquire(&programs->lock);
    const size_t count = programs->count;
    cldf_lock_release(&programs->lock);
    return count;
}

static void free_program(cldf_backend *backend, program *subject)
{
    while (subject->kernels) {
        named_kernel *first = subject->kernels;
        subject->kernels = first->next;
        free(first);
    }
    if (subject->handle)
        CLDF_BACKEND(backend, free_program, subject->handle);
    cldf_lock_destroy(&subject->lock);
    free(subject->compiler_error);
    free(subject);
}

void cldf_programs_destroy(cldf_programs *programs)
{
    if (!programs)
        return;
    for (int i = 0; i < BUCKETS; i++)
        while (programs->buckets[i]) {
            program *first = programs->buckets[i];
            programs->buckets[i] = first->next;
            free_program(programs->backend, first);
        }
    cldf_lock_destroy(&programs->lock);
    free(programs);
}

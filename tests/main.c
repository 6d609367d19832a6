/* Usage: suite NAME [PROFILE]. Runs one suite; meson.build lists the pairs that are worth it.
 * $CLDEFORM_TEST_PROFILE adds to the profile. */
#include "fixture.h"
#include "os/libraries.h"
#include "os/os.h"
#include "shim.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77 };

static const struct suite_entry {
    const char *name;
    const char *(*add)(TCase *tests);
} suites[] = {
    {"arguments", add_arguments},
    {"calculus", add_calculus},
    {"checker", add_checker},
    {"engines", add_engines},
    {"events", add_events},
    {"fact-cases", add_fact_cases},
    {"fallback", add_fallback},
    {"faults", add_faults},
    {"field-cases", add_field_cases},
    {"fused", add_fused},
    {"grouped", add_grouped},
    {"binned", add_binned},
    {"halo", add_halo},
    {"halo-choice", add_halo_choice},
    {"halo-stages", add_halo_stages},
    {"kernels", add_kernels},
    {"knob-cases", add_knob_cases},
    {"knobs", add_knobs},
    {"large-products", add_large_products},
    {"load", add_load},
    {"memory", add_memory},
    {"native-atomics", add_native_atomics},
    {"plans", add_plans},
    {"quick-cases", add_quick_cases},
    {"random-cases", add_random_cases},
    {"recordings", add_recordings},
    {"resources", add_resources},
    {"scale", add_scale},
    {"selection", add_selection},
    {"self-test", add_self_test},
    {"semantics", add_semantics},
    {"subgroup", add_subgroup},
    {"svm", add_svm},
    {"swap-atomics", add_swap_atomics},
    {"tensor-cases", add_tensor_cases},
    {"threads", add_threads},
    {"tiled", add_tiled},
    {"tiny-cases", add_tiny_cases},
    {"tiny-grouped", add_tiny_grouped},
    {"tiny-binned", add_tiny_binned},
    {"tiny-halo", add_tiny_halo},
    {"tiny-halo-stages", add_tiny_halo_stages},
    {"tiny-subgroup", add_tiny_subgroup},
    {"tiny-wgmma", add_tiny_wgmma},
    {"usm", add_usm},
    {"wgmma", add_wgmma},
};

static int run(const struct suite_entry *entry)
{
    if (shared.profile && shared.ctx->device.family != CLDF_FAMILY_CPU)
        shim_enforce_limits(&shared.ctx->device);
    Suite *suite = suite_create(entry->name);
    TCase *tests = tcase_create(shared.ctx->device.name);
    const char *obstacle = entry->add(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    int status = EXIT_SKIPPED;
    if (obstacle) {
        printf("skipped: %s\n", obstacle);
    } else {
        /* A child of a process that has used OpenCL hangs. */
        srunner_set_fork_status(runner, CK_NOFORK);
        srunner_run_all(runner, CK_ENV);
        const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
        status = passed ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    srunner_free(runner);
    return status;
}

/* CLBlast would release its programs during exit, when a call into Oclgrind corrupts the heap. */
static void clear_clblast(void)
{
    void *library = cldf_library_open(CLDF_CLBLAST_LIBRARY);
    int (*clear)(void) = NULL;
    if (library && cldf_library_find(library, "CLBlastClearCache", &clear))
        clear();
}

int main(int argc, char **argv)
{
    const struct suite_entry *entry = NULL;
    for (size_t i = 0; i < CLDF_COUNT(suites) && argc > 1; i++)
        entry = strcmp(argv[1], suites[i].name) == 0 ? &suites[i] : entry;
    if (!entry) {
        fputs("Usage: suite NAME [PROFILE], with a name from tests/main.c\n", stderr);
        return EXIT_FAILURE;
    }
    unsetenv("CLDEFORM_PATH");
    unsetenv("CLDEFORM_TUNING");
    unsigned profile = 0;
    int status = EXIT_FAILURE;
    if (verify_profile_parse(argv[2], &profile) == CLDF_OK &&
        verify_profile_parse(getenv("CLDEFORM_TEST_PROFILE"), &profile) == CLDF_OK &&
        verify_session_open(NULL, NULL, profile, &shared) == CLDF_OK)
        status = run(entry);
    else
        fprintf(stderr, "%s\n", cldf_last_error());
    verify_session_close(&shared);
    clear_clblast();
    return status;
}

/* Each function adds one file's tests. It returns NULL, or why this device cannot run them. */
#ifndef TESTS_SUITES_H
#define TESTS_SUITES_H

#include <check.h>

const char *add_arguments(TCase *tests);
const char *add_calculus(TCase *tests);
const char *add_checker(TCase *tests);
const char *add_engines(TCase *tests);
const char *add_events(TCase *tests);
const char *add_fact_cases(TCase *tests);
const char *add_fallback(TCase *tests);
const char *add_faults(TCase *tests);
const char *add_field_cases(TCase *tests);
const char *add_fused(TCase *tests);
const char *add_grouped(TCase *tests);
const char *add_binned(TCase *tests);
const char *add_halo(TCase *tests);
const char *add_halo_choice(TCase *tests);
const char *add_halo_stages(TCase *tests);
const char *add_kernels(TCase *tests);
const char *add_knob_cases(TCase *tests);
const char *add_knobs(TCase *tests);
const char *add_large_products(TCase *tests);
const char *add_load(TCase *tests);
const char *add_memory(TCase *tests);
const char *add_native_atomics(TCase *tests);
const char *add_plans(TCase *tests);
const char *add_quick_cases(TCase *tests);
const char *add_random_cases(TCase *tests);
const char *add_recordings(TCase *tests);
const char *add_resources(TCase *tests);
const char *add_scale(TCase *tests);
const char *add_selection(TCase *tests);
const char *add_self_test(TCase *tests);
const char *add_semantics(TCase *tests);
const char *add_subgroup(TCase *tests);
const char *add_svm(TCase *tests);
const char *add_swap_atomics(TCase *tests);
const char *add_tensor_cases(TCase *tests);
const char *add_threads(TCase *tests);
const char *add_tiled(TCase *tests);
const char *add_tiny_cases(TCase *tests);
const char *add_tiny_grouped(TCase *tests);
const char *add_tiny_binned(TCase *tests);
const char *add_tiny_halo(TCase *tests);
const char *add_tiny_halo_stages(TCase *tests);
const char *add_tiny_subgroup(TCase *tests);
const char *add_tiny_wgmma(TCase *tests);
const char *add_usm(TCase *tests);
const char *add_wgmma(TCase *tests);

#endif

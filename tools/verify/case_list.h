/* The cases that checks run: each operator's fixed families, and seeded random ones. */
#ifndef VERIFY_CASE_LIST_H
#define VERIFY_CASE_LIST_H

#include "verify/case.h"
#include "verify/rng.h"

/* Starts as {0}. The caller frees items. */
typedef struct verify_case_list {
    verify_case *items;
    int64_t count;
} verify_case_list;

void verify_list_add(verify_case_list *list, const verify_case *test);
/* Compiling takes nearly all of a check's time, so the quick list is the part of the fixed one
 * that needs few programs. */
cldf_status verify_list_add_fixed(verify_case_list *list, bool quick);
/* Parses one of an operator's shapes, and then a variant of it. */
cldf_status verify_case_compose(int op, const char *shape, const char *variant, verify_case *test);

/* The case that two numbers stand for. `kind` draws what selects programs: the operator, types,
 * rank, channels, tile choices and pooling's window. `seed` draws all else, so the cases of one
 * kind cost few compiles. */
verify_case verify_random_case(int64_t kind, int64_t seed);

/* ---- What operators make their cases from ---- */

enum {
    F32 = 1 << CLDF_F32,
    F16 = 1 << CLDF_F16,
    BF16 = 1 << CLDF_BF16,
    F64 = 1 << CLDF_F64,
    USUAL = F32 | F16
};

/* A shape, run in some types, once for each variant. */
typedef struct verify_family {
    unsigned dtypes, quick_dtypes;
    const char *const *variants; /* Ends with NULL. */
    const char *shape;
} verify_family;

/* Variants. `sampling` is what stresses any operator that samples. */
extern const char *const verify_layouts[], *const verify_usual[], *const verify_sampling[];
extern const char *const verify_mixed_types[], *const verify_piled[], *const verify_real_size[];

int64_t verify_draw_channels(rng *random);
void verify_draw_window(verify_case *test, rng *random);
/* An input that the window fits. */
void verify_draw_input(verify_case *test, int64_t shrink, rng *random);

#endif

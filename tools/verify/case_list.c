#include "verify/case_list.h"

#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/allocate.h"

#include <stdio.h>

const char *const verify_layouts[] = {"", "layout=nhwc", NULL};
const char *const verify_usual[] = {"", "layout=nhwc offsets=spread deterministic=1 units=128",
                                    "layout=nhwc squeeze=5 offsets=extreme units=1 planned=1",
                                    NULL};
const char *const verify_mixed_types[] = {"offset-f32=1 mask-f32=1", "offset-f32=1 layout=nhwc",
                                          "mask-f32=1", NULL};
const char *const verify_piled[] = {"offsets=pile", "offsets=pile deterministic=1", NULL};
const char *const verify_real_size[] = {"offsets=normal",
                                        "offsets=wide layout=nhwc squeeze=3 deterministic=1", NULL};
/* Few of these need programs of their own. */
/* clang-format off */
const char *const verify_sampling[] = {
    "", "layout=nhwc", "layout=mixed", "layout=strided", "layout=broadcast", "layout=nhwc shift=1",
    "offsets=zero", "offsets=integer", "offsets=integer zero-slope=1",
    "offsets=spread layout=nhwc", "offsets=extreme",
    "offsets=nan", "values=nonfinite", "values=nonfinite offsets=extreme layout=nhwc",
    "offsets=pile n=3", "offsets=pile deterministic=1 layout=nhwc", "deterministic=1",
    "units=1", "units=128", "n=0", "planned=1", "planned=1 n=0",
    "n=5 squeeze=3", "squeeze=12 layout=nhwc", "squeeze=1000 deterministic=1",
    "grads=i", "grads=o", "grads=m", "grads=om", "grads=io", "grads=im", NULL};
/* clang-format on */

void verify_list_add(verify_case_list *list, const verify_case *test)
{
    list->items = verify_grow(list->items, list->count, sizeof *test);
    list->items[list->count++] = *test;
}

cldf_status verify_case_compose(int op, const char *shape, const char *variant, verify_case *test)
{
    verify_case_text text;
    snprintf(text.text, sizeof text.text, "op=%s %s %s", verify_op_name(op), shape, variant);
    return verify_case_parse(text.text, test);
}

cldf_status verify_list_add_fixed(verify_case_list *list, bool quick)
{
    for (int op = 0; op < VERIFY_OP_COUNT; op++)
        for (const verify_family *f = verify_operators[op]->families; f->shape; f++)
            for (int dtype = 0; dtype < CLDF_DTYPE_COUNT; dtype++)
                for (int v = 0;
                     ((quick ? f->quick_dtypes : f->dtypes) >> dtype & 1) && f->variants[v]; v++) {
                    verify_case test;
                    CLDF_TRY(verify_case_compose(op, f->shape, f->variants[v], &test));
                    test.dtype = dtype;
                    verify_list_add(list, &test);
                }
    return CLDF_OK;
}

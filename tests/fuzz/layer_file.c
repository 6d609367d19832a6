/* A layer file is refused with a message, or gives rows whose text as a case describes the same
 * tensors. */
#include "fuzz.h"

#include "base/error.h"
#include "cli/layers.h"
#include "verify/problem.h"

#include <string.h>

static void require_same_as_its_case(const verify_problem *problem)
{
    verify_case parsed;
    verify_problem again;
    REQUIRE(verify_case_parse(verify_case_format(&problem->test).text, &parsed) == CLDF_OK);
    REQUIRE(verify_problem_describe(&parsed, &again) == CLDF_OK);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        REQUIRE(memcmp(&problem->tensors[slot].view, &again.tensors[slot].view,
                       sizeof(cldf_tensor)) == 0);
    REQUIRE(problem->tensors[VERIFY_GRAD_INPUT].count > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    layer_list list = {0};
    cldf_set_error("%s", "");
    if (layers_parse(data, size, &list) == CLDF_OK)
        REQUIRE(list.count > 0);
    else
        REQUIRE(cldf_last_error()[0] != '\0');
    for (int64_t i = 0; i < list.count; i++) {
        verify_case *test = &list.rows[i].test;
        REQUIRE(test->batch > 0 && (verify_case_axes(test) > 0) != (verify_case_levels(test) > 0));
        test->layout = size % 2 ? VERIFY_DENSE : VERIFY_CHANNELS_LAST;
        verify_problem problem;
        if (verify_problem_describe(test, &problem) == CLDF_OK)
            require_same_as_its_case(&problem);
    }
    free(list.rows);
    return 0;
}

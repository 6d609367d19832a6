#include "workload.h"

#include "base/arith.h"
#include "files.h"
#include "operators/operator.h"
#include "verify/allocate.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_LAYER_FILE_BYTES = 1 << 22 };

struct workload work;

void workload_read(void)
{
    work.dtypes = option_choices(&given.dtype, verify_dtype_words);
    work.layouts = option_choices(&given.layout, verify_layout_words);
    work.patterns = option_choices(&given.offsets, verify_offset_words);
    work.batch_scale = option_positive(&given.batch_scale, 1);
    work.time_ms = option_positive(&given.time, 0);
    if (given.replay && given.layers)
        misuse("--case excludes --layers");
    if (given.replay) {
        layer row = {.name = "case"};
        if (verify_case_parse(given.replay, &row.test) != CLDF_OK ||
            verify_problem_describe(&row.test, &(verify_problem){0}) != CLDF_OK)
            misuse("%s", cldf_last_error());
        layers_add(&work.layers, &row);
    } else if (given.layers) {
        size_t size = 0;
        char *bytes = file_read(given.layers, MAX_LAYER_FILE_BYTES, &size);
        if (layers_parse(bytes, size, &work.layers) != CLDF_OK)
            fail("%s: %s", given.layers, cldf_last_error());
        free(bytes);
        if (work.layers.ignored[0])
            say("warning: %s: ignoring the unknown columns %s", given.layers, work.layers.ignored);
    }
}

static void select_rows(void)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < work.layers.count; i++) {
        layer row = work.layers.rows[i];
        if (!option_matches(given.set, row.set) || !option_matches(given.name, row.name))
            continue;
        const double batch = ceil((double)row.test.batch * work.batch_scale * (1 - 1e-12));
        if (batch > INT32_MAX)
            fail("--batch-scale gives %s a batch of %g", row.name, batch);
        row.test.batch = (int64_t)batch;
        row.test.deterministic |= given.deterministic != NULL;
        row.test.tf32 |= given.allow_tf32 != NULL;
        work.layers.rows[kept++] = row;
    }
    work.layers.count = kept;
    if (kept == 0)
        fail("no layer matches --set %s and --name %s", given.set ? given.set : "*",
             given.name ? given.name : "*");
}

/* An operator with one layout, or with no offsets, gets one variant for a whole list of them. */
static void add_variant(const layer *row, int type, int layout, int pattern)
{
    verify_case test = row->test;
    const verify_operator *op = verify_operators[test.op];
    test.dtype = work.dtypes.count ? work.dtypes.items[type] : test.dtype;
    test.layout = work.layouts.count ? work.layouts.items[layout] : test.layout;
    test.offsets = work.patterns.count && op->anchor ? work.patterns.items[pattern] : test.offsets;
    const bool one_layout = !op->channels_first && test.layout <= VERIFY_CHANNELS_LAST;
    if ((one_layout && layout > 0) || (!op->anchor && pattern > 0))
        return;

    work.variants = verify_grow(work.variants, work.count, sizeof(variant));
    variant *item = &work.variants[work.count++];
    item->row = row;
    item->test = test;
    item->layout = verify_layout_words[one_layout ? VERIFY_CHANNELS_LAST : test.layout];
    const bool usual = test.offsets == VERIFY_NOISE_2;
    snprintf(item->label, sizeof item->label, "%s %s %s%s%s", row->name,
             verify_dtype_words[test.dtype], item->layout, usual ? "" : " ",
             usual ? "" : verify_offset_words[test.offsets]);
    if (verify_problem_describe(&test, &item->problem) != CLDF_OK)
        fail("%s: %s", item->label, cldf_last_error());
}

void workload_expand(void)
{
    select_rows();
    for (int type = 0; type < cldf_max(work.dtypes.count, 1); type++)
        for (int layout = 0; layout < cldf_max(work.layouts.count, 1); layout++)
            for (int pattern = 0; pattern < cldf_max(work.patterns.count, 1); pattern++)
                for (int64_t i = 0; i < work.layers.count; i++)
                    add_variant(&work.layers.rows[i], type, layout, pattern);
}

void workload_prebuild(void)
{
    for (int64_t i = 0; i < work.count; i++)
        workers_add((task){.test = &work.variants[i].test, .path = given.path});
    workers_build();
}

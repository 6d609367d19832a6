/* cldeform tune: measures the library's choices on this device, and saves the best. */
#include "engines/engine.h"
#include "files.h"
#include "operators/operator.h"
#include "runtime/tuning_file.h"
#include "workload.h"

#include <stdlib.h>
#include <string.h>

static void add_built_in_layers(void)
{
    for (int op = 0; op < VERIFY_OP_COUNT; op++) {
        for (const verify_layer *known = verify_operators[op]->layers; known->shape; known++) {
            layer row;
            snprintf(row.name, sizeof row.name, "%s", known->name);
            snprintf(row.set, sizeof row.set, "%s", verify_operators[op]->set);
            require(verify_case_compose(op, known->shape, "offsets=normal bias=0 grads=iomw",
                                        &row.test));
            if (known->tuned)
                layers_add(&work.layers, &row);
        }
    }
}

/* CPUs have no gain from 16-bit types, and need far less work to be busy. An engine that is off
 * has a switch for each type. */
static void choose_variants(void)
{
    const bool cpu = session.ctx->device.family == CLDF_FAMILY_CPU;
    if (!given.dtype && !cpu)
        work.dtypes = (choice_list){2, {CLDF_F32, CLDF_F16}};
    if (!given.dtype && cldf_engine_switch(&session.ctx->device, CLDF_BF16))
        work.dtypes.items[work.dtypes.count++] = CLDF_BF16;
    if (!given.layout)
        work.layouts = (choice_list){2, {VERIFY_DENSE, VERIFY_CHANNELS_LAST}};
    if (!given.layers && !given.batch_scale && cpu)
        work.batch_scale = 1.0 / 8;
    if (!given.layers)
        add_built_in_layers();
}

void command_tune(void)
{
    workers_configure(true);
    file_check_destination(given.out, CLDF_TUNING_MAGIC, "tuning file");
    workload_read();
    if (given.replay && work.layers.rows->test.tuning)
        misuse("a case with tuning= leaves nothing to tune");
    require(session_open(false));
    if (!given.replay)
        choose_variants();
    workload_expand();
    printf("Tuning for %s\n", session.ctx->device.name);
    workload_tune();
    char *text = NULL;
    require(cldf_tuning_format(&session.ctx->tuning, session.ctx->device.name, &text));
    fputs(text, file_create(NULL, given.out));
    files_commit();
    free(text);
    printf("Saved %zu settings. Use them with CLDEFORM_TUNING=%s\n", session.ctx->tuning.count,
           given.out);
}

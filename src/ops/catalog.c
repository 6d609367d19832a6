#include "ops/catalog.h"

#include "ops/aggregation.h"
#include "ops/deform_conv/paths.h"
#include "ops/max_pool/paths.h"

#include <string.h>

static const cldf_path_table *const tables[] = {
    [CLDF_OP_DEFORM_CONV] = &cldf_deform_conv_paths,
    [CLDF_OP_MAX_POOL] = &cldf_max_pool_paths,
    [CLDF_OP_DCN] = &cldf_dcn_paths,
    [CLDF_OP_DEFORM_ATTN] = &cldf_deform_attn_paths,
};

const cldf_path_table *cldf_catalog_table(int32_t op)
{
    return op >= 0 && (size_t)op < CLDF_COUNT(tables) ? tables[op] : NULL;
}

const char *cldf_path_name(int32_t op, size_t index)
{
    const cldf_path_table *table = cldf_catalog_table(op);
    return table && index < table->count ? table->paths[index]->name : NULL;
}

int32_t cldf_catalog_operator(const cldf_path_table *table)
{
    int32_t op = 0;
    while (tables[op] != table)
        op++;
    return op;
}

bool cldf_catalog_has_path(const char *name)
{
    for (int32_t op = 0; (size_t)op < CLDF_COUNT(tables); op++)
        for (size_t i = 0; cldf_path_name(op, i); i++)
            if (strcmp(cldf_path_name(op, i), name) == 0)
                return true;
    return false;
}

/* Every operator's table of paths. */
#ifndef CLDF_OPS_CATALOG_H
#define CLDF_OPS_CATALOG_H

#include "ops/path.h"

/* Whether any operator has a path of this name. */
bool cldf_catalog_has_path(const char *name);

/* NULL for a number that is no CLDF_OP_. */
const cldf_path_table *cldf_catalog_table(int32_t op);
/* The CLDF_OP_ of one of the tables. */
int32_t cldf_catalog_operator(const cldf_path_table *table);

#endif

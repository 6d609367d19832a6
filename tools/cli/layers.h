/* Layer files: one problem per row, for the operator that a column "op" names or the others imply.
 */
#ifndef CLDF_CLI_LAYERS_H
#define CLDF_CLI_LAYERS_H

#include "verify/case.h"

enum { LAYER_NAME_SIZE = 96 };

typedef struct layer {
    char name[LAYER_NAME_SIZE], set[LAYER_NAME_SIZE];
    verify_case test;
} layer;

/* Starts as {0}. Free rows even after a failure. */
typedef struct layer_list {
    layer *rows;
    int64_t count;
    char ignored[256]; /* The columns that mean nothing here, for a warning. */
} layer_list;

void layers_add(layer_list *list, const layer *row);
cldf_status layers_parse(const void *bytes, size_t size, layer_list *list);
/* Whether an operator's layers have this column. */
bool layers_have(int64_t op, const verify_field *field);

#endif

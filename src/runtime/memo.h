/* Short texts that a context remembers by name, such as what it has warned of. Thread-safe. */
#ifndef CLDF_RUNTIME_MEMO_H
#define CLDF_RUNTIME_MEMO_H

#include "cldeform.h"

#include <stdbool.h>

typedef struct cldf_memo cldf_memo;

cldf_status cldf_memo_create(cldf_memo **memo);
/* Takes NULL. */
void cldf_memo_destroy(cldf_memo *memo);

/* The text, which lasts as long as the memo, or NULL. */
const char *cldf_memo_find(cldf_memo *memo, const char *name);
/* False if the name has a text already, which stays. With no room, nothing is remembered. */
bool cldf_memo_add(cldf_memo *memo, const char *name, const char *text);

#endif

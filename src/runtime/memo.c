#include "runtime/memo.h"

#include "base/error.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

typedef struct note {
    struct note *next;
    const char *text;
    char name[]; /* The text follows it. */
} note;

struct cldf_memo {
    cldf_lock lock;
    note *notes;
};

cldf_status cldf_memo_create(cldf_memo **memo)
{
    *memo = calloc(1, sizeof **memo);
    if (!*memo)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context's notes");
    cldf_lock_init(&(*memo)->lock);
    return CLDF_OK;
}

void cldf_memo_destroy(cldf_memo *memo)
{
    if (!memo)
        return;
    while (memo->notes) {
        note *first = memo->notes;
        memo->notes = first->next;
        free(first);
    }
    cldf_lock_destroy(&memo->lock);
    free(memo);
}

static const char *find_locked(const cldf_memo *memo, const char *name)
{
    for (const note *next = memo->notes; next; next = next->next)
        if (strcmp(next->name, name) == 0)
            return next->text;
    return NULL;
}

const char *cldf_memo_find(cldf_memo *memo, const char *name)
{
    cldf_lock_acquire(&memo->lock);
    const char *text = find_locked(memo, name);
    cldf_lock_release(&memo->lock);
    return text;
}

bool cldf_memo_add(cldf_memo *memo, const char *name, const char *text)
{
    const size_t name_size = strlen(name) + 1, text_size = strlen(text) + 1;
    cldf_lock_acquire(&memo->lock);
    const bool is_new = !find_locked(memo, name);
    note *added = is_new ? malloc(sizeof *added + name_size + text_size) : NULL;
    if (added) {
        added->next = memo->notes;
        memcpy(added->name, name, name_size);
        added->text = memcpy(added->name + name_size, text, text_size);
        memo->notes = added;
    }
    cldf_lock_release(&memo->lock);
    return is_new;
}

#include "verify/allocate.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void *required(void *memory, int64_t count, size_t size)
{
    if (!memory) {
        fprintf(stderr, "cldeform: no host memory for %" PRId64 " x %zu bytes\n", count, size);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *verify_allocate(int64_t count, size_t size)
{
    return required(calloc(count > 0 ? (size_t)count : 1, size), count, size);
}

void *verify_grow(void *items, int64_t count, size_t size)
{
    const bool full = (count & (count - 1)) == 0;
    return full ? required(realloc(items, (size_t)(2 * count + 1) * size), count, size) : items;
}

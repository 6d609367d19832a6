/* Host memory for the tools, which have no use for going on without it. A failure ends the process
 * with a message. Release the memory with free. */
#ifndef VERIFY_ALLOCATE_H
#define VERIFY_ALLOCATE_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed. */
void *verify_allocate(int64_t count, size_t size);
/* Makes room for one more after `count` items, in an array that only this function has sized. */
void *verify_grow(void *items, int64_t count, size_t size);

#endif

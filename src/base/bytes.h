/* A run of bytes that someone else owns. */
#ifndef CLDF_BASE_BYTES_H
#define CLDF_BASE_BYTES_H

#include <stddef.h>

typedef struct cldf_bytes {
    const unsigned char *data;
    size_t size;
} cldf_bytes;

static inline cldf_bytes cldf_bytes_of(const void *data, size_t size)
{
    return (cldf_bytes){data, size};
}

#endif

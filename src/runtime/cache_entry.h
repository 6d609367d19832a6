/* The bytes of one disk cache file: a header, the key, then the driver's binary.
 *
 * The header is four little-endian 64-bit words: the format's tag, the key's size, the binary's
 * size, and a checksum of everything after the header. The whole key is stored, so that a clash
 * of file names can never run the wrong program. */
#ifndef CLDF_RUNTIME_CACHE_ENTRY_H
#define CLDF_RUNTIME_CACHE_ENTRY_H

#include "base/bytes.h"

#include <stdbool.h>
#include <stdint.h>

enum { CLDF_CACHE_HEADER_SIZE = 32, CLDF_CACHE_TAG_SIZE = 8 };

/* Whether a file that starts like this is an entry, of this format's version or another. */
bool cldf_cache_tag_is_ours(const unsigned char tag[CLDF_CACHE_TAG_SIZE]);

uint64_t cldf_cache_hash(cldf_bytes bytes);

/* Writes the header of an entry whose key and binary are already in place after it. */
void cldf_cache_entry_seal(unsigned char *entry, size_t key_size, size_t binary_size);

/* Points *binary into entry. False unless entry is whole, of this format, and made for key. */
bool cldf_cache_entry_parse(cldf_bytes entry, cldf_bytes key, cldf_bytes *binary);

#endif

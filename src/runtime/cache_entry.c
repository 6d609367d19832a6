#include "runtime/cache_entry.h"

#include <string.h>

/* The last character is the format's version. */
static const unsigned char format_tag[CLDF_CACHE_TAG_SIZE] = {'c', 'l', 'd', 'f',
                                                              'b', 'i', 'n', '1'};

enum { KEY_SIZE_AT = 8, BINARY_SIZE_AT = 16, CHECKSUM_AT = 24 };

static void write_word(unsigned char *at, uint64_t value)
{
    for (int i = 0; i < 8; i++)
        at[i] = (unsigned char)(value >> (8 * i));
}

static uint64_t read_word(const unsigned char *at)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++)
        value |= (uint64_t)at[i] << (8 * i);
    return value;
}

bool cldf_cache_tag_is_ours(const unsigned char tag[CLDF_CACHE_TAG_SIZE])
{
    return memcmp(tag, format_tag, sizeof format_tag - 1) == 0;
}

/* 64-bit FNV-1a. */
uint64_t cldf_cache_hash(cldf_bytes bytes)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ bytes.data[i]) * 0x100000001b3U;
    return hash;
}

void cldf_cache_entry_seal(unsigned char *entry, size_t key_size, size_t binary_size)
{
    const cldf_bytes body = {entry + CLDF_CACHE_HEADER_SIZE, key_size + binary_size};
    memcpy(entry, format_tag, sizeof format_tag);
    write_word(entry + KEY_SIZE_AT, key_size);
    write_word(entry + BINARY_SIZE_AT, binary_size);
    write_word(entry + CHECKSUM_AT, cldf_cache_hash(body));
}

bool cldf_cache_entry_parse(cldf_bytes entry, cldf_bytes key, cldf_bytes *binary)
{
    if (entry.size <= CLDF_CACHE_HEADER_SIZE + key.size ||
        memcmp(entry.data, format_tag, sizeof format_tag) != 0)
        return false;
    const cldf_bytes body = {entry.data + CLDF_CACHE_HEADER_SIZE,
                             entry.size - CLDF_CACHE_HEADER_SIZE};
    if (read_word(entry.data + KEY_SIZE_AT) != key.size ||
        read_word(entry.data + BINARY_SIZE_AT) != body.size - key.size ||
        memcmp(body.data, key.data, key.size) != 0 ||
        read_word(entry.data + CHECKSUM_AT) != cldf_cache_hash(body))
        return false;
    *binary = (cldf_bytes){body.data + key.size, body.size - key.size};
    return true;
}

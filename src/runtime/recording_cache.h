/* The recordings that a context used last, so that a warm call runs no path. Thread-safe. */
#ifndef CLDF_RUNTIME_RECORDING_CACHE_H
#define CLDF_RUNTIME_RECORDING_CACHE_H

#include "base/bytes.h"
#include "runtime/recording.h"

/* Beyond either bound, the recording that has gone unused longest is dropped. */
enum { CLDF_KEPT_RECORDINGS = 512, CLDF_KEPT_RECORDING_BYTES = 16 << 20 };

/* All that a recording depends on. Two keys are equal if all their bytes are. */
typedef struct cldf_recording_key {
    cldf_bytes problem, choice, device, tuning;
} cldf_recording_key;

typedef struct cldf_recording_cache cldf_recording_cache;

cldf_status cldf_recording_cache_create(cldf_recording_cache **cache);
void cldf_recording_cache_clear(cldf_recording_cache *cache);
/* Takes NULL. */
void cldf_recording_cache_destroy(cldf_recording_cache *cache);

/* A new reference, or NULL. */
cldf_recording *cldf_recording_cache_find(cldf_recording_cache *cache,
                                          const cldf_recording_key *key);
/* Takes a reference of its own. With no room, the recording is simply not kept. */
void cldf_recording_cache_add(cldf_recording_cache *cache, const cldf_recording_key *key,
                              cldf_recording *recording);

#endif

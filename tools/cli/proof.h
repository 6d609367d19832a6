/* What a device must get right before `tune` turns on an engine that has never run on its like. */
#ifndef CLDF_CLI_PROOF_H
#define CLDF_CLI_PROOF_H

#include "verify/case.h"

#include <stdbool.h>

/* Compares the layer's kernels on matrix units with the reference, under the session's tuning.
 * Prints what was wrong. */
bool proof_passes(const verify_case *layer);

#endif

/* Operands that are hard on a convolution's input gradient, where that is summed in fixed point or
 * on tensor cores. Every pixel of the result must be accurate by itself. */
#ifndef TESTS_PIXEL_TRIALS_H
#define TESTS_PIXEL_TRIALS_H

#include "verify/case.h"

extern const int pixel_trial_count;

/* The others are in f16. */
bool pixel_trial_is_bf16(int number);
/* The case has the trial's type, masks, and one image of about 20 by 20 under a padded 3 by 3
 * window. */
void assert_pixel_trial(int number, verify_case test, const char *path);

#endif

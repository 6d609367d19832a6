/* Ways to make a device look like another, so that any machine runs the kernels that other devices
 * select. A profile is a set of bits, one for each word of the table in profile.c. */
#ifndef VERIFY_PROFILE_H
#define VERIFY_PROFILE_H

#include "runtime/device.h"

/* A buffer per tensor with no guard bytes, for runtimes that check bounds themselves. */
enum { VERIFY_EXACT_BUFFERS = 1 << 0 };

/* Adds the bits that words such as "sm86,wide" name. text may be NULL. */
cldf_status verify_profile_parse(const char *text, unsigned *profile);
/* Limits are only ever lowered. */
void verify_profile_apply(unsigned profile, cldf_device *device);

#endif

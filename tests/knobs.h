/* Finds the knobs that a problem reads. */
#ifndef TESTS_KNOBS_H
#define TESTS_KNOBS_H

#include "verify/trial.h"

enum { MAX_KNOBS = 256 };

/* Starts as {0}. */
typedef struct knob_set {
    const cldf_knob *knobs[MAX_KNOBS];
    int count;
} knob_set;

/* The knob's place in the set, to which it is added if need be. */
int knob_set_add(knob_set *set, const cldf_knob *knob);
/* Prepares both directions, and adds the knobs of those that the path accepts. A named path may
 * decline; any other failure is returned. */
cldf_status knobs_read_by(const verify_session *session, const verify_case *test, const char *path,
                          knob_set *set);

#endif

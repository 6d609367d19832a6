/* The sliding window of a case. Positions, taps and pixels are numbered row-major. */
#ifndef VERIFY_GEOMETRY_H
#define VERIFY_GEOMETRY_H

#include "verify/problem.h"

/* Sets axes, out, pixels, positions and taps. */
cldf_status verify_geometry_measure(verify_problem *problem);
/* The input coordinate on one axis that a tap of the window at an output position covers. */
int64_t verify_geometry_place(const verify_problem *problem, int64_t position, int64_t tap,
                              int axis);
/* Of a wave that runs diagonally over the output. */
double verify_geometry_phase(const verify_problem *problem, int64_t position);
cldf_window verify_geometry_window(const verify_problem *problem);

#endif

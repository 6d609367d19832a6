/* The seeded choices inside a case: strides and operand values. */
#ifndef VERIFY_DRAW_H
#define VERIFY_DRAW_H

#include "verify/problem.h"
#include "verify/rng.h"

void verify_draw_strides(verify_problem *problem, int slot);
void verify_draw_values(verify_problem *problem, int slot);
/* One element of the offset tensor, by its row-major number. */
double verify_draw_offset(const verify_problem *problem, int64_t element, rng *random);

#endif

/* Runs the shared device as one NVIDIA GPU after another, within a suite. */
#ifndef TESTS_PRETENCE_H
#define TESTS_PRETENCE_H

#include <stdbool.h>

/* The suite's fixture. */
void remember_device(void);
void restore_device(void);

/* A GPU runs the profile's form of the kernels on its own instructions, if it has them. */
void pretend(const char *profile);
bool has_nvidia_gpu(void);

#endif

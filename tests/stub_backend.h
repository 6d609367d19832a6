/* A back end with no driver, on which calls can be prepared for any device that one describes. */
#ifndef TESTS_STUB_BACKEND_H
#define TESTS_STUB_BACKEND_H

#include "verify/session.h"

typedef struct stub_program {
    int number; /* From 1, within the process. */
    char *source, *options;
} stub_program;

/* Optional. Told of each kernel when a context first asks for it. */
extern void (*stub_on_kernel)(const stub_program *program, const char *name);

/* A large device of this family, with no tensor cores. */
cldf_device stub_device(cldf_family family);
/* A cl_mem here is the address of the buffer's size. Destroy the session's ctx to close it. */
cldf_status stub_open(const cldf_device *device, verify_session *session);

#endif

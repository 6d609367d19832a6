/* Keeps what identifies a person or a machine out of text that is meant to be published. */
#ifndef CLDF_CLI_REDACT_H
#define CLDF_CLI_REDACT_H

#include <stdio.h>

/* Copies text, with a mark in place of each path and of the names of this user and host. It errs on
 * the side of leaving out too much. Bytes other than printable ASCII and line ends become '?'. */
void redact(const char *bytes, size_t size, FILE *out);

#endif

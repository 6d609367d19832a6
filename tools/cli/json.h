/* Writes JSON to standard output as it comes. A key is NULL inside a list. Each item of the
 * outermost list ends its line, so that no progress line erases it. */
#ifndef CLDF_CLI_JSON_H
#define CLDF_CLI_JSON_H

#include <stdint.h>

void json_open(const char *key, char bracket);
void json_close(char bracket);
/* No text, and a number that is not finite, are null. */
void json_text(const char *key, const char *text);
void json_number(const char *key, double value);
void json_integers(const char *key, const int64_t *values, int count);

#endif

#include "json.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static int depth;
static bool comma_due;

static void begin(const char *key)
{
    fputs(comma_due ? ", " : "", stdout);
    if (key)
        printf("\"%s\": ", key);
    comma_due = true;
}

void json_open(const char *key, char bracket)
{
    begin(key);
    printf(depth++ ? "%c" : "%c\n", bracket);
    comma_due = false;
}

void json_close(char bracket)
{
    printf(--depth > 1 ? "%c" : "%c\n", bracket);
    comma_due = true;
}

void json_text(const char *key, const char *text)
{
    begin(key);
    fputs(text ? "\"" : "null", stdout);
    for (const char *c = text; c && *c; c++)
        printf((unsigned char)*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    fputs(text ? "\"" : "", stdout);
}

void json_number(const char *key, double value)
{
    begin(key);
    if (isfinite(value))
        printf("%.15g", value);
    else
        fputs("null", stdout);
}

void json_integers(const char *key, const int64_t *values, int count)
{
    json_open(key, '[');
    for (int i = 0; i < count; i++)
        json_number(NULL, (double)values[i]);
    json_close(']');
}

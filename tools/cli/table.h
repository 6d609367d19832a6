/* Delimited text as people and spreadsheets save it. */
#ifndef CLDF_CLI_TABLE_H
#define CLDF_CLI_TABLE_H

#include "cldeform.h"

enum { TABLE_MAX_CELLS = 64, TABLE_CELL_SIZE = 256 };

/* Turns UTF-8, or UTF-16 with a byte-order mark, into terminated UTF-8 with \n and plain spaces.
 * What is not valid becomes a question mark. The caller frees *text, even after a failure. */
cldf_status table_decode(const void *bytes, size_t size, char **text);

typedef struct table_reader {
    const char *at; /* In decoded text. */
    char delimiter; /* A space stands for any run of blanks. */
    int line;       /* The number of the line at `at`. */
} table_reader;

typedef struct table_record {
    int line;
    int count;
    /* With no quotes or outer blanks. Longer cells are cut to TABLE_CELL_SIZE - 1 bytes. */
    char cells[TABLE_MAX_CELLS][TABLE_CELL_SIZE];
} table_record;

cldf_status table_read(table_reader *reader, table_record *record);
void table_skip_line(table_reader *reader);

#endif

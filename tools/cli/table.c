#include "table.h"

#include "base/error.h"
#include "system/system.h"
#include "verify/allocate.h"

#include <stdbool.h>
#include <string.h>

/* Evens out line endings and spaces, and drops byte-order marks. */
static void tidy(char *text)
{
    static const char *const changes[][2] = {
        {"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}, {"\xEF\xBB\xBF", ""}};
    char *out = text;
    while (*text) {
        size_t i = 0;
        while (i < CLDF_COUNT(changes) && strncmp(text, changes[i][0], strlen(changes[i][0])) != 0)
            i++;
        const bool changed = i < CLDF_COUNT(changes);
        const char replacement = *(changed ? changes[i][1] : text);
        text += changed ? strlen(changes[i][0]) : 1;
        *out = replacement;
        out += replacement != '\0';
    }
    *out = '\0';
}

cldf_status table_decode(const void *bytes, size_t size, char **text)
{
    const bool utf16 =
        size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
    *text = verify_allocate(3 * (int64_t)size + 1, 1);
    const int64_t length = system_decode(bytes, size, utf16, *text);
    if (length < 0)
        return cldf_invalid("this system cannot decode the file; save it as UTF-8");
    if ((int64_t)strlen(*text) != length)
        return cldf_invalid("this is not text, or is UTF-16 with no byte-order mark; save the "
                            "table as CSV in UTF-8");
    tidy(*text);
    return CLDF_OK;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool at_delimiter(const table_reader *reader)
{
    return reader->delimiter == ' ' ? is_blank(*reader->at) : *reader->at == reader->delimiter;
}

static bool at_line_end(const table_reader *reader)
{
    return *reader->at == '\0' || *reader->at == '\n';
}

static void append(char *cell, size_t *length, char c)
{
    if (*length < TABLE_CELL_SIZE - 1 && (*length > 0 || !is_blank(c)))
        cell[(*length)++] = c;
}

/* Reads from an opening quote to its closing one. A doubled quote stands for itself. */
static cldf_status read_quoted(table_reader *reader, char *cell, size_t *length)
{
    const char quote = *reader->at++;
    for (; reader->at[0] != quote || reader->at[1] == quote; reader->at++) {
        if (*reader->at == '\0')
            return cldf_invalid("a quote is never closed");
        reader->line += *reader->at == '\n';
        reader->at += *reader->at == quote;
        append(cell, length, *reader->at);
    }
    reader->at++;
    return CLDF_OK;
}

static cldf_status read_cell(table_reader *reader, char *cell)
{
    size_t length = 0;
    while (*reader->at == ' ' || (*reader->at == '\t' && reader->delimiter != '\t'))
        reader->at++;
    if (*reader->at == '"')
        CLDF_TRY(read_quoted(reader, cell, &length));
    for (; !at_line_end(reader) && !at_delimiter(reader); reader->at++)
        append(cell, &length, *reader->at);
    while (length > 0 && is_blank(cell[length - 1]))
        length--;
    cell[length] = '\0';
    return CLDF_OK;
}

cldf_status table_read(table_reader *reader, table_record *record)
{
    record->line = reader->line;
    for (record->count = 0; record->count < TABLE_MAX_CELLS; reader->at++) {
        CLDF_TRY(read_cell(reader, record->cells[record->count++]));
        if (at_line_end(reader)) {
            table_skip_line(reader);
            return CLDF_OK;
        }
    }
    return cldf_invalid("there are more than %d columns", TABLE_MAX_CELLS);
}

void table_skip_line(table_reader *reader)
{
    reader->at += strcspn(reader->at, "\n");
    reader->at += *reader->at == '\n';
    reader->line++;
}

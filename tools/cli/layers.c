#include "layers.h"

#include "operators/operator.h"
#include "os/os.h"
#include "table.h"
#include "verify/allocate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TITLE_LINES = 100 };
/* A column is an index into verify_fields, or one of these. */
enum { OP = 0, NAME = VERIFY_MAX_FIELDS, SET, UNKNOWN };

typedef struct header {
    table_record names;
    int width;            /* Cells up to the last one with a name. */
    int cell_of[UNKNOWN]; /* By column, counting from 1. */
    int op;               /* Unless there is a column for it. */
    int rival;            /* Another operator that these columns would suit, given more; or -1. */
} header;

void layers_add(layer_list *list, const layer *row)
{
    list->rows = verify_grow(list->rows, list->count, sizeof *row);
    list->rows[list->count++] = *row;
}

static bool requires_column(int64_t op, const verify_field *field)
{
    return verify_field_is_in(field, verify_operators[op]->columns.required);
}

bool layers_have(int64_t op, const verify_field *field)
{
    return requires_column(op, field) ||
           verify_field_is_in(field, verify_operators[op]->columns.optional);
}

static int find_column(const char *cell)
{
    const verify_field *field = verify_field_named(cell);
    for (int op = 0; field && op < VERIFY_OP_COUNT; op++)
        if (field == &verify_fields[OP] || layers_have(op, field))
            return (int)(field - verify_fields);
    if (strcasecmp(cell, "name") == 0)
        return NAME;
    return strcasecmp(cell, "set") == 0 ? SET : UNKNOWN;
}

/* A title may use a few of the columns' names, but not as most of its words. */
static bool is_header(const table_record *record, char delimiter)
{
    int known = 0;
    for (int i = 0; i < record->count; i++)
        known += find_column(record->cells[i]) != UNKNOWN;
    return known >= 4 && (delimiter != ' ' || 4 * known >= 3 * record->count);
}

static cldf_status find_header(table_reader *reader, table_record *record)
{
    for (; *reader->at && reader->line <= MAX_TITLE_LINES; table_skip_line(reader)) {
        for (const char *delimiter = ",;\t| "; *reader->at != '#' && *delimiter; delimiter++) {
            table_reader attempt = {reader->at, *delimiter, reader->line};
            /* A stray quote in a title must not reach into the lines below. */
            if (table_read(&attempt, record) == CLDF_OK && attempt.line == reader->line + 1 &&
                is_header(record, *delimiter)) {
                *reader = attempt;
                return CLDF_OK;
            }
        }
    }
    return cldf_invalid("no line names the columns; start the file with one such as "
                        "\"name,n,c,k,h,w,kernel,stride,padding\"");
}

/* The operator that uses the most of the columns. A tie goes to the one that lacks the fewest. */
static cldf_status infer_operator(header *columns)
{
    int used[VERIFY_OP_COUNT] = {0}, lacking[VERIFY_OP_COUNT] = {0}, best = 0;
    for (int op = 0; op < VERIFY_OP_COUNT; op++) {
        for (int i = 0; verify_fields[i].name; i++) {
            used[op] += columns->cell_of[i] && layers_have(op, &verify_fields[i]);
            lacking[op] += !columns->cell_of[i] && requires_column(op, &verify_fields[i]);
        }
        if (used[op] > used[best] || (used[op] == used[best] && lacking[op] < lacking[best]))
            best = op;
    }
    for (int op = VERIFY_OP_COUNT - 1; op >= 0; op--)
        columns->rival = op != best && used[op] == used[best] ? op : columns->rival;
    columns->op = best;
    for (int i = 0; verify_fields[i].name; i++) {
        const char *noun = verify_operators[best]->noun, *name = verify_fields[i].name;
        if (!columns->cell_of[i] && requires_column(best, &verify_fields[i]))
            return cldf_invalid("%s layers need a column \"%s\"", noun, name);
        if (columns->cell_of[i] && !layers_have(best, &verify_fields[i]))
            return cldf_invalid("%s layers have no column \"%s\"; give each operator a header of "
                                "its own, or add a column \"op\"",
                                noun, name);
    }
    return CLDF_OK;
}

static cldf_status read_header(const table_record *record, header *columns, layer_list *list)
{
    *columns = (header){.names = *record, .rival = -1};
    for (int i = 0; i < record->count; i++) {
        const char *cell = record->cells[i];
        const int column = find_column(cell);
        const size_t used = strlen(list->ignored);
        columns->width = *cell ? i + 1 : columns->width;
        if (column != UNKNOWN && columns->cell_of[column])
            return cldf_invalid("the column \"%s\" appears twice", cell);
        if (column != UNKNOWN)
            columns->cell_of[column] = i + 1;
        else if (*cell)
            snprintf(list->ignored + used, sizeof list->ignored - used, "%s\"%.40s\"",
                     used ? ", " : "", cell);
    }
    return columns->cell_of[OP] ? CLDF_OK : infer_operator(columns);
}

static const char *cell_in(const table_record *record, const header *columns, int column)
{
    return columns->cell_of[column] ? record->cells[columns->cell_of[column] - 1] : "";
}

/* A count under an unknown name may be just what would make this another operator's layer. */
static cldf_status refuse_ambiguity(const table_record *record, const header *columns)
{
    for (int i = 0; columns->rival >= 0 && i < columns->width; i++) {
        const char *name = columns->names.cells[i];
        if (*name && find_column(name) == UNKNOWN &&
            verify_field_read(verify_field_named("c"), record->cells[i], 0, &(verify_case){0}) ==
                CLDF_OK)
            return cldf_invalid("the column \"%s\" is unknown, so this may be %s, or %s, which "
                                "needs the columns %s; rename it, or add a column \"op\"",
                                name, verify_operators[columns->op]->noun,
                                verify_operators[columns->rival]->noun,
                                verify_operators[columns->rival]->columns.required);
    }
    return CLDF_OK;
}

static cldf_status read_cell(const verify_field *field, const char *text, verify_case *test)
{
    const bool required = field == &verify_fields[OP] || requires_column(test->op, field);
    if (!*text)
        return required ? cldf_invalid("%s needs a value", field->name) : CLDF_OK;
    if (!required && !layers_have(test->op, field))
        return cldf_invalid("%s layers have no %s", verify_operators[test->op]->noun, field->name);
    char plain[TABLE_CELL_SIZE]; /* Here a comma is a decimal one. */
    snprintf(plain, sizeof plain, "%s", text);
    for (char *comma = plain; (comma = strchr(comma, ','));)
        *comma = '.';
    verify_field strict = *field;
    strict.least |= required;
    const int axes = !!test->extents[0] + !!test->extents[1] + !!test->extents[2];
    if (verify_field_read(&strict, plain, axes, test) != CLDF_OK)
        return cldf_invalid("%s is \"%s\", but must be %s", field->name, text, cldf_last_error());
    return CLDF_OK;
}

static cldf_status read_label(const char *text, char *label)
{
    if (strcasecmp(text, "total") == 0)
        return cldf_invalid("this looks like a row of totals; remove it, or rename the layer");
    if (*text && snprintf(label, LAYER_NAME_SIZE, "%s", text) >= LAYER_NAME_SIZE)
        return cldf_invalid("\"%s\" must be shorter than %d bytes", text, LAYER_NAME_SIZE);
    return CLDF_OK;
}

static cldf_status read_row(const table_record *record, const header *columns, layer_list *list)
{
    int width = record->count;
    while (width > 0 && !record->cells[width - 1][0])
        width--;
    if (width == 0)
        return CLDF_OK;
    if (record->count < columns->width || width > columns->width)
        return cldf_invalid("the header has %d cells, but this row has %d", columns->width,
                            record->count);
    layer row = {.test.op = columns->op};
    snprintf(row.name, sizeof row.name, "line-%d", record->line);
    CLDF_TRY(read_label(cell_in(record, columns, NAME), row.name));
    CLDF_TRY(read_label(cell_in(record, columns, SET), row.set));
    CLDF_TRY(refuse_ambiguity(record, columns));
    if (columns->cell_of[OP])
        CLDF_TRY(read_cell(&verify_fields[OP], cell_in(record, columns, OP), &row.test));
    row.test = verify_case_of_layer(row.test.op);
    for (int i = OP + 1; verify_fields[i].name; i++)
        CLDF_TRY(read_cell(&verify_fields[i], cell_in(record, columns, i), &row.test));
    CLDF_TRY(verify_case_settle(&row.test));
    row.test.grads &= ~(!row.test.bias << VERIFY_BIAS);
    layers_add(list, &row);
    return CLDF_OK;
}

static cldf_status parse_text(const char *text, layer_list *list)
{
    table_reader reader = {.at = text, .line = 1};
    table_record record;
    header columns;
    CLDF_TRY(find_header(&reader, &record));
    cldf_status status = read_header(&record, &columns, list);
    while (status == CLDF_OK && *reader.at) {
        if (reader.at[strspn(reader.at, " ")] == '#')
            table_skip_line(&reader);
        else if ((status = table_read(&reader, &record)) == CLDF_OK)
            status = is_header(&record, reader.delimiter) ? read_header(&record, &columns, list)
                                                          : read_row(&record, &columns, list);
    }
    if (status != CLDF_OK)
        return cldf_fail(status, "line %d: %s", record.line, cldf_last_error());
    return list->count ? CLDF_OK : cldf_invalid("there is a header, but no layer");
}

cldf_status layers_parse(const void *bytes, size_t size, layer_list *list)
{
    char *text = NULL;
    cldf_status status = table_decode(bytes, size, &text);
    if (status == CLDF_OK)
        status = parse_text(text, list);
    free(text);
    return status;
}

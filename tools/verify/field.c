/* Reads the names and values of a case's fields, as people and spreadsheets write them. */
#include "base/error.h"
#include "os/os.h"
#include "verify/case.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool spells(const char *text, const char *name)
{
    for (; *name; text++, name++)
        if (tolower((unsigned char)*text) != *name &&
            !(*name == '_' && (*text == ' ' || *text == '-')))
            return false;
    return !*text;
}

const verify_field *verify_field_named(const char *name)
{
    for (const verify_field *field = verify_fields; *name && field->name; field++)
        if (spells(name, field->name) || (field->brief && spells(name, field->brief)))
            return field;
    return NULL;
}

bool verify_field_is_in(const verify_field *field, const char *names)
{
    const size_t length = strlen(field->name);
    for (const char *at = names; (at = strstr(at, field->name)); at++)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

/* A decimal number and the spaces around it, or NaN. strtod alone would read 0x3 as one. */
static double take_number(const char **text)
{
    char copy[32] = {0}, *end = NULL;
    const size_t length = strspn(*text, " 0123456789.eE+-");
    memcpy(copy, *text, length < sizeof copy ? length : sizeof copy - 1);
    const double number = strtod(copy, &end);
    *text += end - copy;
    *text += strspn(*text, " ");
    return end > copy ? number : NAN;
}

/* Spreadsheets may write 3 as 3.0 or 3E+00. But 3.000 may mean 3000, and is refused. */
static bool take_count(const char **text, int64_t least, int64_t *value)
{
    const char *mark = *text + strspn(*text, " +0123456789");
    const bool ambiguous = *mark == '.' && strspn(mark + 1, "0123456789") == 3 &&
                           tolower((unsigned char)mark[4]) != 'e';
    const double number = take_number(text);
    if (ambiguous || number != floor(number) || number < (double)least || number > INT32_MAX)
        return false;
    *value = (int64_t)number;
    return true;
}

/* Fills the field, and returns how many numbers were given, or 0 for a mistake. */
static int read_counts(const verify_field *field, const char *text, int64_t *values)
{
    const int room = (int)(field->size / sizeof *values);
    for (int count = 0; count < room && take_count(&text, field->least, &values[count]); count++) {
        for (int i = count + 1; i < room; i++)
            values[i] = field->kind == VERIFY_AXES ? values[count] : 0;
        if (!*text)
            return count + 1;
        const bool between_pairs = field->kind == VERIFY_PAIRS && count % 2;
        if (strchr(between_pairs || field->kind == VERIFY_SIZES ? "xX,+" : "xX,", *text))
            text++;
        else if (!between_pairs)
            break;
    }
    return 0;
}

cldf_status verify_word_read(const char *const *words, const char *text, size_t length,
                             int64_t *index)
{
    for (*index = 0; words[*index]; ++*index)
        if (strlen(words[*index]) == length && strncasecmp(words[*index], text, length) == 0)
            return CLDF_OK;
    cldf_set_error("%s", *words);
    while (*++words)
        cldf_set_error("%s, %s", cldf_last_error(), *words);
    return CLDF_ERROR_INVALID;
}

static cldf_status read_switch(const verify_field *field, const char *text, int64_t *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", NULL};
    if (verify_word_read(words, text, strlen(text), value) == CLDF_OK)
        *value %= 2;
    else if (!read_counts(field, text, value) || *value > 1)
        return cldf_invalid("0 or 1");
    return CLDF_OK;
}

static cldf_status read_numbers(const verify_field *field, const char *text, int axes,
                                int64_t *values)
{
    const int count = read_counts(field, text, values), least = (int)field->least;
    const size_t room = field->size / sizeof *values;
    if (field->kind == VERIFY_PAIRS && (!count || count % 2))
        return cldf_invalid("up to %zu sizes, as in 80x80+40x40", room / 2);
    if (field->kind == VERIFY_AXES && axes && count != 1 && count != axes)
        return cldf_invalid(
            "a whole number of at least %d, or one for each of the %d axes, as in 3x1", least,
            axes);
    if (!count && room > 1)
        return cldf_invalid("up to %zu whole numbers of at least %d, as in 3x1", room, least);
    if (!count)
        return cldf_invalid("a whole number from %d to %d, with no thousands separator", least,
                            INT32_MAX);
    return CLDF_OK;
}

static cldf_status read_real(const verify_field *field, const char *text, double *real)
{
    const bool is_signed = field->least < 0;
    if (is_signed && spells(text + (*text == '-'), "inf")) {
        *real = *text == '-' ? -INFINITY : INFINITY;
        return CLDF_OK;
    }
    *real = take_number(&text);
    if (*text || !isfinite(*real) || (!is_signed && *real <= 0))
        return cldf_invalid(is_signed ? "a number, inf or -inf" : "a number above 0");
    return CLDF_OK;
}

cldf_status verify_field_read(const verify_field *field, const char *text, int axes,
                              verify_case *test)
{
    void *place = (char *)test + field->offset;
    int64_t *values = place;
    switch (field->kind) {
    case VERIFY_SWITCH:
        return read_switch(field, text, values);
    case VERIFY_WORD:
        if (verify_word_read(field->words, text, strlen(text), values) != CLDF_OK)
            return cldf_invalid("one of %s", cldf_last_error());
        return CLDF_OK;
    case VERIFY_LETTERS:
        *values = 0;
        for (int bit = 0; field->words[0][bit]; bit++)
            *values |= strchr(text, field->words[0][bit]) ? 1 << bit : 0;
        return text[strspn(text, field->words[0])]
                   ? cldf_invalid("letters from %s", field->words[0])
                   : CLDF_OK;
    case VERIFY_REAL:
        return read_real(field, text, place);
    default:
        return read_numbers(field, text, axes, values);
    }
}

#include "runtime/tuning_file.h"

#include "base/error.h"
#include "os/os.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_LABEL "device:"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t\r"

enum { VERSION = 1, LINE_SIZE = 256, MAX_FILE_BYTES = 1 << 18 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Drivers pad some names, and editors trim them. */
static void copy_trimmed(char to[CLDF_LABEL_SIZE], const char *name)
{
    name += strspn(name, BLANKS);
    int length = (int)strlen(name);
    while (length > 0 && strchr(BLANKS, name[length - 1]))
        length--;
    (void)snprintf(to, CLDF_LABEL_SIZE, "%.*s", length, name);
}

static cldf_status parse_version(const char *line)
{
    if (!starts_with(line, CLDF_TUNING_MAGIC " "))
        return cldf_invalid(
            "expected \"" CLDF_TUNING_MAGIC " %d\"; `cldeform tune` writes such files", VERSION);
    const char *number = line + strlen(CLDF_TUNING_MAGIC " ");
    char *end = NULL;
    if (strtol(number, &end, 10) != VERSION || end[strspn(end, BLANKS)] != '\0')
        return cldf_invalid("the version is %s, and this library reads version %d; run `cldeform "
                            "tune` again",
                            number, VERSION);
    return CLDF_OK;
}

static cldf_status parse_setting(cldf_tuning *tuning, const char *line)
{
    const size_t name_length = strcspn(line, BLANKS "=");
    const char *rest = line + name_length;
    rest += strspn(rest, BLANKS);
    if (name_length == 0 || *rest != '=')
        return cldf_invalid("expected \"name = values\", found \"%s\"", line);
    if (name_length >= CLDF_KNOB_NAME_SIZE)
        return cldf_invalid("the name has %zu characters, above the limit of %d", name_length,
                            CLDF_KNOB_NAME_SIZE - 1);
    cldf_setting setting = {0};
    memcpy(setting.name, line, name_length);

    int count = 0;
    for (rest++; count < CLDF_CHOICE_VALUES; count++) {
        char *end = NULL;
        const long long value = strtoll(rest, &end, 10);
        if (end == rest || value < INT_MIN || value > INT_MAX)
            break;
        setting.choice.value[count] = (int)value;
        rest = end;
    }
    if (count == 0 || rest[strspn(rest, BLANKS)] != '\0')
        return cldf_invalid("%s needs 1 to %d integers, found \"%s\"", setting.name,
                            CLDF_CHOICE_VALUES, line);
    return cldf_tuning_set(tuning, setting.name, setting.choice);
}

static cldf_status parse_line(cldf_tuning *tuning, const char *text, size_t length, bool *versioned)
{
    if (memchr(text, '\0', length) != NULL)
        return cldf_invalid("this is not text; a tuning file is ASCII or UTF-8");
    char copy[LINE_SIZE] = {0};
    memcpy(copy, text, length < LINE_SIZE ? length : LINE_SIZE - 1);
    const char *line = copy + (starts_with(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    line += strspn(line, BLANKS);
    const bool names_device = *versioned && starts_with(line, DEVICE_LABEL);
    if (names_device)
        copy_trimmed(tuning->device, line + strlen(DEVICE_LABEL));
    if (*line == '#' || names_device)
        return CLDF_OK;
    if (length >= LINE_SIZE)
        return cldf_invalid("%zu characters are above the limit of %d", length, LINE_SIZE - 1);
    if (*line == '\0')
        return CLDF_OK;
    if (*versioned)
        return parse_setting(tuning, line);
    *versioned = true;
    return parse_version(line);
}

cldf_status cldf_tuning_parse(cldf_tuning *tuning, const char *text, size_t size)
{
    if (size > MAX_FILE_BYTES)
        return cldf_invalid("it is larger than %d bytes, so it is no tuning file", MAX_FILE_BYTES);
    bool versioned = false;
    for (size_t at = 0, number = 1; at < size; number++) {
        const char *newline = memchr(text + at, '\n', size - at);
        const size_t length = newline != NULL ? (size_t)(newline - (text + at)) : size - at;
        const cldf_status status = parse_line(tuning, text + at, length, &versioned);
        if (status != CLDF_OK)
            return cldf_fail(status, "line %zu: %s", number, cldf_last_error());
        at += length + 1;
    }
    return versioned ? CLDF_OK : cldf_invalid("it is empty; `cldeform tune` writes tuning files");
}

static cldf_status fail_with_errno(void)
{
    const int code = errno;
    return cldf_fail(code == ENOMEM ? CLDF_ERROR_MEMORY : CLDF_ERROR_INVALID, "%s",
                     cldf_errno_text(code).text);
}

static cldf_status parse_stream(cldf_tuning *tuning, FILE *file)
{
    char *text = malloc(MAX_FILE_BYTES + 1);
    if (text == NULL)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory");
    const size_t size = fread(text, 1, MAX_FILE_BYTES + 1, file);
    const cldf_status status =
        ferror(file) ? fail_with_errno() : cldf_tuning_parse(tuning, text, size);
    free(text);
    return status;
}

cldf_status cldf_tuning_load(cldf_tuning *tuning, const char *path)
{
    FILE *file = cldf_file_open(path);
    const cldf_status status = file != NULL ? parse_stream(tuning, file) : fail_with_errno();
    if (file != NULL)
        fclose(file);
    if (status != CLDF_OK)
        return cldf_fail(status, "tuning file %s: %s", path, cldf_last_error());
    return CLDF_OK;
}

bool cldf_tuning_is_foreign(const cldf_tuning *tuning, const char *device_name)
{
    char name[CLDF_LABEL_SIZE];
    copy_trimmed(name, device_name);
    return *tuning->device && strcmp(tuning->device, name) != 0;
}

cldf_status cldf_tuning_format(const cldf_tuning *tuning, const char *device_name, char **text)
{
    const size_t capacity = (tuning->count + 1) * LINE_SIZE;
    char *out = malloc(capacity);
    if (out == NULL)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a tuning file");
    const size_t name_length = strcspn(device_name, "\r\n");
    size_t used =
        (size_t)snprintf(out, capacity, CLDF_TUNING_MAGIC " %d\n" DEVICE_LABEL " %.*s\n", VERSION,
                         name_length < 128 ? (int)name_length : 128, device_name);
    _Static_assert(CLDF_CHOICE_VALUES == 4, "version 1 stores four values");
    for (size_t i = 0; i < tuning->count; i++) {
        const int *value = tuning->settings[i].choice.value;
        used += (size_t)snprintf(out + used, capacity - used, "%s = %d %d %d %d\n",
                                 tuning->settings[i].name, value[0], value[1], value[2], value[3]);
    }
    *text = out;
    return CLDF_OK;
}

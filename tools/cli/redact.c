#include "redact.h"

#include "runtime/embedded.h"
#include "system/system.h"
#include "verify/allocate.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_alphanumeric(char c)
{
    return isalnum((unsigned char)c) != 0;
}

/* Of the name, if the text has it as a whole word at this place, and otherwise 0. */
static size_t word_length(const char *text, const char *at, const char *name, size_t length)
{
    const bool starts = at == text || !is_alphanumeric(at[-1]);
    return starts && strncasecmp(at, name, length) == 0 && !is_alphanumeric(at[length]) ? length
                                                                                        : 0;
}

/* A host also goes by the part of its name before the first dot. */
static size_t name_length(const char *text, const char *at, const system_names *own)
{
    const size_t lengths[] = {word_length(text, at, own->host, strlen(own->host)),
                              word_length(text, at, own->user, strlen(own->user)),
                              word_length(text, at, own->host, strcspn(own->host, "."))};
    size_t longest = 0;
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        longest = lengths[i] > longest ? lengths[i] : longest;
    return longest;
}

/* The kernels' own files, which a compiler's messages name, and a unit. */
static bool is_ours(const char *word)
{
    for (size_t i = 0; i < cldf_source_count; i++)
        if (strncmp(word, cldf_sources[i].name, strlen(cldf_sources[i].name)) == 0)
            return true;
    return strncmp(word, "GB/s\n", 5) == 0;
}

/* Of the path that starts with this word, or 0. A path may hold spaces and quotes, so it is taken
 * to reach to the line's last slash, and on to a colon or the line's end. */
static size_t path_length(const char *word)
{
    const char slash = word[strcspn(word, "/\\ \t\n")];
    if ((slash != '/' && slash != '\\') || is_ours(word))
        return 0;
    const char *last = word + strcspn(word, "\n");
    while (*last != '/' && *last != '\\')
        last--;
    return (size_t)(last - word) + strcspn(last, ":\n");
}

void redact(const char *bytes, size_t size, FILE *out)
{
    const system_names own = system_own_names();
    char *text = verify_allocate((int64_t)size + 1, 1), *end = text;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' && bytes[i] != '\0')
            *end++ = bytes[i];
    *end = '\0';
    for (const char *at = text; *at;) {
        const size_t path = at == text || strchr(" \t\n", at[-1]) ? path_length(at) : 0;
        const size_t name = path ? 0 : name_length(text, at, &own);
        if (path || name)
            fputs(path ? "[path]" : "[name]", out);
        else
            fputc(*at == '\n' || (*at >= ' ' && *at <= '~') ? *at : '?', out);
        at += path || name ? path + name : 1;
    }
    free(text);
}

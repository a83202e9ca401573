/* Text for people. It relies on the UTF-8 locale that main() chooses. */
#include "text.h"

#include "alloc.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* These characters change the direction of text, which would reorder the rest of the line. */
static bool sets_direction(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

/* The size of the first character, or 0 if it cannot be shown. */
static size_t printable(const char *text, size_t *width)
{
    wchar_t character;
    size_t available = strnlen(text, MB_CUR_MAX);
    size_t size = mbrtowc(&character, text, available, &(mbstate_t){0});
    if (size == 0 || size > available || !iswprint((wint_t)character) || sets_direction(character))
        return 0;
    *width = (size_t)wcwidth(character);
    return size;
}

char *text_escaped(const char *text)
{
    static const char spaces[] = "\t\n\r", letters[] = "tnr";
    char *escaped = allocate(4 * strlen(text) + 1), *end = escaped;
    while (*text) {
        size_t width, size = printable(text, &width);
        const char *space = strchr(spaces, *text);
        if (size)
            end = mempcpy(end, text, size);
        else if (space)
            end += sprintf(end, "\\%c", letters[space - spaces]);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        text += size ? size : 1;
    }
    return escaped;
}

size_t text_width(const char *text)
{
    size_t total = 0;
    for (size_t width, size; (size = printable(text, &width)); text += size)
        total += width;
    return total;
}

size_t text_fit(const char *text, size_t room)
{
    size_t used = 0;
    for (size_t width, size; (size = printable(text + used, &width)) && width <= room; used += size)
        room -= width;
    return used;
}

char *text_duration(double ms)
{
    if (ms <= 0)
        return copy("0");
    if (ms < 0.9995)
        return text_of("%.0fus", ms < 0.001 ? 1 : ms * 1000);
    if (ms < 999.5)
        return text_of("%.*fms", ms < 9.95 ? 1 : 0, ms);
    if (ms < 60000)
        return text_of("%.1fs", ms / 1000);
    long long seconds = ms < 1e15 ? (long long)(ms / 1000) : 1000000000000;
    if (seconds < 3600)
        return text_of("%lldm%02llds", seconds / 60, seconds % 60);
    if (seconds < 86400)
        return text_of("%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
    return text_of("%lldd%02lldh", seconds / 86400, seconds / 3600 % 24);
}

char *text_value(const cJSON *value)
{
    if (!value || cJSON_IsNull(value))
        return copy("-");
    if (cJSON_IsString(value))
        return copy(value->valuestring);
    /* cJSON would round a counter this large. */
    if (cJSON_IsNumber(value) && value->valuedouble >= 1e15)
        return text_of("%.0f", value->valuedouble);
    return checked(cJSON_PrintUnformatted(value));
}

void complain(const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    char *message = text_from(pattern, args);
    va_end(args);
    char *safe = text_escaped(message);
    fflush(stdout);
    fprintf(stderr, "poolctl: %s\n", safe);
    free(safe);
    free(message);
}

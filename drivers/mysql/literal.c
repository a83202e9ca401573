/* Text and blobs are written in hexadecimal, which no character set or SQL mode can misread. */
#include "literal.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

/* The program's own locale may write a comma for the point. */
static locale_t c_locale;

bool literal_init(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c_locale != (locale_t)0;
}

double literal_to_real(const char *text, bool single_precision)
{
    return single_precision ? strtof_l(text, NULL, c_locale) : strtod_l(text, NULL, c_locale);
}

static bool append(buffer_t *sql, const char *text)
{
    return buffer_append(sql, text, strlen(text));
}

static bool append_hex(buffer_t *sql, const char *charset, const pool_value_t *value)
{
    if (!append(sql, " _") || !append(sql, charset) || !append(sql, " X'"))
        return false;
    char *digits = buffer_extend(sql, 2 * value->size);
    const unsigned char *bytes = value->as.bytes;
    for (size_t i = 0; digits && i < value->size; i++) {
        *digits++ = "0123456789abcdef"[bytes[i] >> 4];
        *digits++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return digits && append(sql, "' ");
}

static bool append_value(buffer_t *sql, const pool_value_t *value, const char *charset)
{
    char text[40] = " NULL ";
    if (value->type == POOL_TEXT || value->type == POOL_BLOB)
        return append_hex(sql, value->type == POOL_TEXT ? charset : "binary", value);
    if (value->type == POOL_INT)
        snprintf(text, sizeof text, " %" PRId64 " ", value->as.integer);
    if (value->type == POOL_REAL) {
        locale_t before = uselocale(c_locale);
        snprintf(text, sizeof text, " %.16e ", value->as.real);
        uselocale(before);
    }
    return append(sql, text);
}

bool literal_fill(buffer_t *sql, scanner_t scanner, pool_args_t args, const char *charset)
{
    const char *rest = scanner.at, *placeholder;
    for (size_t i = 0; i < args.count && (placeholder = scan_placeholder(&scanner)); i++) {
        if (!buffer_append(sql, rest, (size_t)(placeholder - rest)) || !append_value(sql, &args.values[i], charset))
            return false;
        rest = placeholder + 1;
    }
    return append(sql, rest);
}

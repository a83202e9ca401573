/* Writes and reads positions. */
#include "gtid.h"

#include <string.h>

enum { MARIADB_MARK = 'm', MYSQL_MARK = 'g', END_MARK = 'Z' };

typedef struct {
    char *at;
    size_t left;
    bool overflowed;
} output_t;

static void put(output_t *output, char character)
{
    if (output->left == 0)
        output->overflowed = true;
    else {
        *output->at++ = character;
        output->left--;
    }
}

static bool finish(output_t *output)
{
    put(output, '\0');
    return !output->overflowed;
}

/* Moves past `character` if that comes next. */
static bool skip(const char **text, char character)
{
    bool found = **text == character;
    *text += found;
    return found;
}

static bool is_end(const char *position)
{
    return position[0] == END_MARK && position[1] == '\0';
}

/* MariaDB: the last transaction of each domain. */

typedef struct {
    uint64_t domain, server, sequence;
} gtid_t;

static bool read_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9'; ++*text)
        if (__builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return *text > start;
}

static bool read_gtid(const char **text, gtid_t *gtid)
{
    return read_number(text, &gtid->domain) && skip(text, '-') && read_number(text, &gtid->server) && skip(text, '-') &&
           read_number(text, &gtid->sequence);
}

bool gtid_list_encode(const char *list, char *position, size_t size)
{
    if (list[strspn(list, "0123456789-,")])
        return false;
    output_t output = {position, size, false};
    put(&output, MARIADB_MARK);
    for (; *list; list++)
        put(&output, (char)(*list == ',' ? '.' : *list));
    put(&output, END_MARK);
    return finish(&output);
}

static bool list_covers(const char *list, const gtid_t *wanted, bool of_same_server)
{
    for (gtid_t had; read_gtid(&list, &had); skip(&list, ','))
        if (had.domain == wanted->domain && had.sequence >= wanted->sequence &&
            (!of_same_server || had.server == wanted->server))
            return true;
    return false;
}

/* The log counts only for the server's own commits. A replica logs others' before they are visible,
 * and a stray write on it takes a sequence number that the primary uses too. */
bool gtid_list_reached(const char *position, const char *replicated, const char *logged, uint64_t server_id)
{
    if (!skip(&position, MARIADB_MARK))
        return false;
    if (is_end(position))
        return true;
    do {
        gtid_t wanted;
        if (!read_gtid(&position, &wanted) || !(list_covers(replicated, &wanted, false) ||
                                                (wanted.server == server_id && list_covers(logged, &wanted, true))))
            return false;
    } while (skip(&position, '.'));
    return is_end(position);
}

/* MySQL: for each server's UUID, ranges of numbers and tags. */

static const char hex_digits[] = "0123456789abcdef";
static const char short_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
static const char item_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789-_";
enum { UUID_HEX_DIGITS = 32, HEX_BITS = 4, SHORT_BITS = 6 };

static bool read_digit(const char **text, const char *digits, unsigned width, unsigned *bits)
{
    const char *digit = **text ? strchr(digits, **text) : NULL;
    if (digit) {
        *bits = *bits << width | (unsigned)(digit - digits);
        ++*text;
    }
    return digit != NULL;
}

static bool follows_dash(int digit)
{
    return digit == 8 || digit == 12 || digit == 16 || digit == 20;
}

static bool shorten_uuid(const char **text, output_t *output)
{
    unsigned bits = 0, held = 0;
    for (int i = 0; i < UUID_HEX_DIGITS; i++) {
        if ((follows_dash(i) && !skip(text, '-')) || !read_digit(text, hex_digits, HEX_BITS, &bits))
            return false;
        held += HEX_BITS;
        if (held >= SHORT_BITS) {
            held -= SHORT_BITS;
            put(output, short_digits[bits >> held & 63]);
        }
    }
    put(output, short_digits[bits << (SHORT_BITS - held) & 63]);
    return true;
}

static bool restore_uuid(const char **text, output_t *output)
{
    unsigned bits = 0, held = 0;
    for (int i = 0; i < UUID_HEX_DIGITS; i++) {
        if (held < HEX_BITS) {
            if (!read_digit(text, short_digits, SHORT_BITS, &bits))
                return false;
            held += SHORT_BITS;
        }
        held -= HEX_BITS;
        if (follows_dash(i))
            put(output, '-');
        put(output, hex_digits[bits >> held & 15]);
    }
    return true;
}

/* Copies one or more ranges and tags, each of which follows a separator. */
static bool copy_items(const char **text, char old_separator, char new_separator, output_t *output)
{
    const char *start = *text;
    for (size_t size; **text == old_separator && (size = strspn(*text + 1, item_characters)) > 0; *text += 1 + size) {
        put(output, new_separator);
        for (size_t i = 1; i <= size; i++)
            put(output, (*text)[i]);
    }
    return *text > start;
}

bool gtid_set_encode(const char *set, char *position, size_t size)
{
    output_t output = {position, size, false};
    put(&output, MYSQL_MARK);
    /* A shortened UUID may begin with the end mark, so an empty set cannot end at once. */
    if (!*set)
        put(&output, '.');
    while (*set) {
        if (!shorten_uuid(&set, &output) || !copy_items(&set, ':', '.', &output))
            return false;
        if (skip(&set, ',')) {
            skip(&set, '\n');
            put(&output, '.');
            put(&output, '.');
        }
    }
    put(&output, END_MARK);
    return finish(&output);
}

bool gtid_set_decode(const char *position, char *set, size_t size)
{
    output_t output = {set, size, false};
    if (!skip(&position, MYSQL_MARK))
        return false;
    for (bool more = !skip(&position, '.'); more;) {
        if (!restore_uuid(&position, &output) || !copy_items(&position, '.', ':', &output))
            return false;
        more = strncmp(position, "..", 2) == 0;
        if (more) {
            position += 2;
            put(&output, ',');
        }
    }
    return is_end(position) && finish(&output);
}

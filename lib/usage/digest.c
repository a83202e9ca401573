/* Telling statements and sites apart, without keeping their texts. */
#include "usage/digest.h"

#include <stdio.h>
#include <string.h>

uint64_t digest_text(const char *text)
{
    size_t left = strlen(text);
    uint64_t digest = left, word;
    for (; left >= sizeof word; text += sizeof word, left -= sizeof word) {
        memcpy(&word, text, sizeof word);
        digest = digest_number(digest ^ word);
    }
    for (word = 0; left > 0; left--)
        word = word << 8 | (unsigned char)*text++;
    digest = digest_number(digest_number(digest ^ word));
    return digest ? digest : 1;
}

void digest_cut_literals(const char *sql, char *out, size_t size)
{
    size_t length = 0;
    while (length < size && sql[length] && !strchr("'\"0123456789#$", sql[length]) &&
           strncmp(sql + length, "--", 2) != 0 && strncmp(sql + length, "/*", 2) != 0)
        length++;
    snprintf(out, size, "%.*s%s", (int)length, sql, sql[length] ? "?" : "");
}

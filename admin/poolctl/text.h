/* Text for people: safe on a terminal, measured in columns. free() every result. */
#ifndef POOLCTL_TEXT_H
#define POOLCTL_TEXT_H

#include <cJSON.h>
#include <stddef.h>

/* With control characters and invalid UTF-8 spelt out, as \n or \x1b. */
char *text_escaped(const char *text);

/* These take escaped text. */
size_t text_width(const char *text);
size_t text_fit(const char *text, size_t room); /* how many of its bytes fit */

char *text_duration(double ms);       /* "12us", "3.4ms", "5m07s" */
char *text_value(const cJSON *value); /* "-" for one that is missing or null */

/* Prints one escaped line on standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *pattern, ...);

#endif

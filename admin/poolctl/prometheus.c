/* Merging the Prometheus text of several processes: each family once, and every sample labelled with its process. */
#include "show.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *name;
    const exchange_t *describer; /* the first process to have it, whose HELP and TYPE are kept */
    char **lines;
    size_t line_count;
} family_t;

typedef struct {
    family_t *items;
    size_t count;
} families_t;

/* name="value", escaped as the text format asks. */
static char *label(const char *name, const char *value)
{
    char *escaped = allocate(2 * strlen(value) + 1);
    for (char *end = escaped; *value; value++) {
        if (strchr("\\\"\n", *value))
            *end++ = '\\';
        *end++ = (char)(*value == '\n' ? 'n' : *value);
    }
    char *text = text_of("%s=\"%s\"", name, escaped);
    free(escaped);
    return text;
}

static family_t *family_named(families_t *families, const char *start, const exchange_t *exchange)
{
    char *name = checked(strndup(start, strcspn(start, " ")));
    for (size_t i = 0; i < families->count; i++) {
        if (strcmp(families->items[i].name, name) == 0) {
            free(name);
            return &families->items[i];
        }
    }
    families->items = grow(families->items, families->count, sizeof *families->items);
    families->items[families->count] = (family_t){.name = name, .describer = exchange};
    return &families->items[families->count++];
}

static void add_line(family_t *family, char *line)
{
    family->lines = grow(family->lines, family->line_count, sizeof line);
    family->lines[family->line_count++] = line;
}

/* `wanted` is the label that must come first, or NULL. */
static void add_sample(family_t *family, const char *sample, const char *origin, const char *wanted)
{
    const char *start = strchr(sample, '{'), *end = strrchr(sample, '}');
    if (wanted && !(start && strncmp(start + 1, wanted, strlen(wanted)) == 0))
        return;
    int name_size = (int)strcspn(sample, " ");
    add_line(family, end ? text_of("%.*s,%s%s", (int)(end - sample), sample, origin, end)
                         : text_of("%.*s{%s}%s", name_size, sample, origin, sample + name_size));
}

static void merge(families_t *families, const exchange_t *exchange, const char *wanted)
{
    enum { PREFIX = sizeof "# HELP " - 1 };
    char *origin = label("program", exchange->process->program);
    append(&origin, ",", "pid=\"%d\"", exchange->process->pid);
    char *text = copy(member_text(exchange_result(exchange), "text")), *rest;
    family_t *family = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strncmp(line, "# HELP ", PREFIX) == 0 || strncmp(line, "# TYPE ", PREFIX) == 0) {
            family = family_named(families, line + PREFIX, exchange);
            if (family->describer == exchange)
                add_line(family, copy(line));
        } else if (family && *line != '#') {
            add_sample(family, line, origin, wanted);
        }
    }
    free(text);
    free(origin);
}

void show_prometheus(const exchanges_t *exchanges, const arguments_t *arguments)
{
    families_t families = {0};
    char *wanted = arguments->pool ? label("pool", arguments->pool) : NULL;
    FOR_EACH_EXCHANGE (exchange, exchanges)
        merge(&families, exchange, wanted);
    free(wanted);

    for (size_t i = 0; i < families.count; i++) {
        family_t *family = &families.items[i];
        for (size_t line = 0; line < family->line_count; line++) {
            puts(family->lines[line]);
            free(family->lines[line]);
        }
        free(family->lines);
        free(family->name);
    }
    free(families.items);
}

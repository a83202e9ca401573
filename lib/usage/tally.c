/* Lists of tallies. */
#include "usage/tally.h"

#include <stdlib.h>

static int costliest_first(const void *first, const void *second)
{
    const tally_t *a = &((const tally_line_t *)first)->tally, *b = &((const tally_line_t *)second)->tally;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->count < b->count) - (a->count > b->count);
}

void tally_list_sort(tally_list_t *list)
{
    if (list->count > 1)
        qsort(list->lines, list->count, sizeof *list->lines, costliest_first);
}

void tally_list_free(tally_list_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->lines[i].text);
    free(list->lines);
    *list = (tally_list_t){0};
}

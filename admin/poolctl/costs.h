/* Statements and call sites as one table, summed over the processes that have a pool of the same name. */
#ifndef POOLCTL_COSTS_H
#define POOLCTL_COSTS_H

#include "arguments.h"
#include "table.h"

typedef enum { COSTS_OF_STATEMENTS, COSTS_OF_SITES } costs_kind_t;

/* The command that gives them. */
const char *costs_command(costs_kind_t kind);
/* The `limit` costliest rows, for the caller to finish. */
table_t costs_table(const exchanges_t *exchanges, costs_kind_t kind, uint64_t limit);

void show_statements(const exchanges_t *exchanges, const arguments_t *arguments);
void show_sites(const exchanges_t *exchanges, const arguments_t *arguments);

#endif

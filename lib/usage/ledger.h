/* One connection's share of a pool's usage. Its borrower counts here, and so writes nothing that others do. */
#ifndef LIBPOOL_LEDGER_H
#define LIBPOOL_LEDGER_H

#include "usage/usage_state.h"

/* Writes `sql` without its literals. */
typedef void mask_fn(void *arg, const char *sql, char *out, size_t size);

/* Statements that differ only after this many masked bytes count as one. */
enum { MASKED_SIZE = 4096 };

/* Gives the statement a row, and returns its key. `mask` is called only if the text is new. */
uint64_t ledger_identify(ledger_t *ledger, const char *sql, int64_t cost, mask_fn *mask, void *arg);
/* With the key 0, it is counted but kept out of the table. */
void ledger_count_statement(ledger_t *ledger, uint64_t key, pool_status_t status, int64_t time, int64_t rows,
                            uint64_t cache_misses);
/* `site` is a static string. */
void ledger_count_site(ledger_t *ledger, const char *site, const tally_t *tally);

/* With the usage's lock: moves everything there. */
void ledger_drain(ledger_t *ledger);

#endif

/* Values as text, for statements that the server will not prepare. */
#ifndef LIBPOOL_MYSQL_LITERAL_H
#define LIBPOOL_MYSQL_LITERAL_H

#include "buffer.h"
#include "scan.h"

#include <pool.h>

bool literal_init(void);
/* Appends the scanner's text to `sql`, with an argument for each placeholder. False: out of memory. */
bool literal_fill(buffer_t *sql, scanner_t scanner, pool_args_t args, const char *charset);
double literal_to_real(const char *text, bool single_precision);

#endif

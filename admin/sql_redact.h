/* Hides the part of a statement that may hold a password. */
#ifndef LIBPOOL_SQL_REDACT_H
#define LIBPOOL_SQL_REDACT_H

/* A copy of `sql` that ends with *** where a password could start. free() it; NULL if out of memory. */
char *sql_without_passwords(const char *sql);

#endif

/* Both servers' lists of transactions, and the positions that stand for them. Nothing here does I/O.
 *
 * A position starts with a letter for the kind of server and ends with Z, so that one which was cut
 * short is not taken for an earlier one. A position that is read may be any text at all. */
#ifndef LIBPOOL_MYSQL_GTID_H
#define LIBPOOL_MYSQL_GTID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* MariaDB's "0-1-7,2-5-9" becomes "m0-1-7.2-5-9Z". False if it does not fit, or makes no sense. */
bool gtid_list_encode(const char *list, char *position, size_t size);
/* Whether a server has all of `position`. `replicated` is its gtid_slave_pos, and `logged` its gtid_binlog_state. */
bool gtid_list_reached(const char *position, const char *replicated, const char *logged, uint64_t server_id);

/* MySQL's "UUID:1-5:7,UUID:tag:1" becomes "gU.1-5.7..U.tag.1Z", where U is the UUID in 22 characters.
 * The empty set becomes "g.Z". */
bool gtid_set_encode(const char *set, char *position, size_t size);
/* The reverse. What it writes has only letters, digits and _-:, so it may go between quotes. Twice
 * the position's length is always room enough. */
bool gtid_set_decode(const char *position, char *set, size_t size);

#endif

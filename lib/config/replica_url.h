/* The option replica_url: checking it, and a URL of its own for each of its hosts. */
#ifndef LIBPOOL_REPLICA_URL_H
#define LIBPOOL_REPLICA_URL_H

#include "config/endpoint.h"

/* Also marks the parameters that are secret. */
pool_status_t replica_url_parse(const char *text, const endpoint_t *primary, const char *driver_dir, url_t **url);
/* Has the primary's path and driver parameters where `url` gives none, and no login or options. NULL if out of memory.
 */
char *replica_url_of_host(const url_t *url, size_t host, const url_t *primary);

#endif

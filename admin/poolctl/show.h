/* Replies as tables. Calls without a result are passed over, except in show_changes(). */
#ifndef POOLCTL_SHOW_H
#define POOLCTL_SHOW_H

#include "arguments.h"

void show_list(const fleet_t *fleet, const char *pool_name);
void show_metrics(const calls_t *calls, const arguments_t *arguments);
void show_config(const calls_t *calls, const arguments_t *arguments);
void show_connections(const calls_t *calls, const arguments_t *arguments);
void show_events(const calls_t *calls, const arguments_t *arguments);
void show_changes(const calls_t *calls, const arguments_t *arguments);
void show_prometheus(const calls_t *calls, const arguments_t *arguments);

#endif

/* Reads the members of a reply. */
#ifndef POOLCTL_MEMBER_H
#define POOLCTL_MEMBER_H

#include <cJSON.h>

/* Members of an object that may be NULL. One that is missing or of another type is NULL, "" or 0. */
const cJSON *member(const cJSON *object, const char *name);
const char *member_text(const cJSON *object, const char *name);
double member_number(const cJSON *object, const char *name);

#endif

/* A sandbox's users, from its own /etc/passwd and /etc/group. libc's way to them would load the
 * sandbox's libraries. */
#pragma once

#include "helper/base/texts.h"
#include "helper/process/privileges.h"

/* `choice` is USER or USER:GROUP, by name or number. Fills in who that is. */
int user_find(struct privileges *user, const char *choice, struct error *error);

/* Becomes that user for good, and changes the variables that described the former one. */
int user_become(const struct privileges *user, struct texts *environment, struct error *error);

/* An environment being put together for a command: NAME=VALUE strings. */
#pragma once

#include "helper/base/texts.h"

/* Adds all of this process's variables. */
void environment_inherit(struct texts *environment);

/* Sets a variable, in place of every earlier setting of it. A NULL value removes it. */
void environment_set(struct texts *environment, const char *name, const char *value);

/* Applies NAME=VALUE; or a bare NAME, which passes on this process's value. */
void environment_apply(struct texts *environment, const char *setting);

/* The value of the last setting of `name`, or NULL. */
const char *environment_get(const struct texts *environment, const char *name);

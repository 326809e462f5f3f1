/* Making a file or a link so that what had its name stays until the new one is whole. Only one is
 * under way at a time. Functions return a negative errno on failure, and follow no link. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes `name` in the folder, or fails with EEXIST. Returns as a system call does. */
typedef int staged_maker(int folder, const char *name, const void *context);

/* Makes an empty file with the mode that `context` points at, and returns a descriptor. */
int staged_make_file(int folder, const char *name, const void *context);

/* Returns what `make` did, under `name` or beside it. `name` must last until staged_finish(). */
int staged_begin(int folder, const char *name, staged_maker *make, const void *context);

/* Gives it its name if `result` is not negative, and else removes it. Returns the first failure. */
int staged_finish(int result);

/* From now on, a request to end removes what is under way before it ends this process. */
void staged_handle_signals(void);

/* File descriptors. Every one that custody opens is close-on-exec; -1 means none. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "helper/base/clock.h"

/* Closes a descriptor when it goes out of scope. */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Closes `*fd` if it is open, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* Returns `*fd` and sets it to -1. */
int fd_take(int *fd);

/* A duplicate above stderr, or -1. */
int fd_copy(int fd);

/* Whether stdout and stderr lead to one place, in which their order shows. */
bool fd_outputs_are_one(void);

/* read() that survives EINTR. Returns the count or a negative errno. */
ssize_t fd_read(int fd, void *bytes, size_t size);

/* Writes everything to a blocking descriptor. Returns 0 or a negative errno. */
int fd_write_all(int fd, const void *bytes, size_t length);

/* Waits for poll `events`. Returns those that came, or 0 at the deadline. */
int fd_wait(int fd, short events, usec_t deadline);

/* Calls `visit` for each entry with a numeric name in the open directory. Allocates nothing. */
int fd_each_number(int directory, void (*visit)(int number, void *context), void *context);

/* Closes what this process inherited above stderr, but for the `count` descriptors in `keep`.
 * With `own_too`, also closes what it opened itself. Costs the same under any open-file limit. */
int fd_close_others(const int *keep, size_t count, bool own_too);

/* Closes all that was inherited above stderr, faster than the above. For a process that has closed
 * none of those yet, and never had more than 32 descriptors of its own. */
int fd_close_inherited(void);

/* Puts /dev/null, close-on-exec, in place of `fd`. */
int fd_nullify(int fd);

/* Fills any of 0, 1 and 2 that are closed, so that nothing else lands there. A program that is
 * executed later finds them closed again. */
int fd_reserve_standard(void);

/* Whether `fd` is open and was inherited, not opened or filled in by custody. */
bool fd_is_inherited(int fd);

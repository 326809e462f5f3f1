/* The little that the observer needs of the system. None of it comes from the product. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ORDINARY_ID 65534

int64_t now_us(void);
void sleep_until(int64_t moment_us);

/* The start of the file, or "" if it cannot be read. It lasts until the next call. */
const char *peek(const char *path);

bool exists(const char *pattern);

/* Whether some process holds a lock on the file. */
bool is_locked(const char *path);

/* Runs a shell line, and returns its exit status. */
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

void become_ordinary_user(void);

/* The first children of a single-threaded process, oldest first. Returns how many. */
size_t children_of(pid_t parent, pid_t *children, size_t capacity);

/* Kills and reaps all that is below this process, which is a subreaper. */
void kill_descendants(void);

/* What the harness's files share with one another. Tests include only harness.h. */
#pragma once

#include <stdarg.h>

#include "tests/support/harness.h"

#define ORDINARY_ID 65534

/* Declares `name` as the text that the calling function's format and arguments give. */
#define FORMATTED(name, format)                                                                    \
    va_list name##_arguments;                                                                      \
    va_start(name##_arguments, format);                                                            \
    const char *(name) = text_from(format, name##_arguments);                                      \
    va_end(name##_arguments)

/* text.c */

/* Zeroed memory that lasts until scratch_free(). */
void *scratch_new(size_t size);
void scratch_free(void);
const char *text_from(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* The end of a long text, for a failure's message. */
const char *excerpt(const char *whole);

/* harness.c */

/* A path in the test's folder, beside the one that it works in. */
const char *private_path(const char *name);

/* shell.c */

/* Later lines run as ORDINARY_ID, or as the caller again. */
void shell_drop_root(bool drop);

/* Asks the jobs that still run to end, and gives them a moment to clean up after themselves. */
void shell_end_jobs(void);

/* process.c */

long deadline_from_now(void);

/* Pauses briefly between two looks at a condition. False once `deadline` has passed. */
bool keep_waiting(long deadline);

/* Whether the process ended before `deadline`. */
bool ends_by(int pidfd, long deadline);

long now_ms(void);
int open_pidfd(pid_t pid);

/* Kills and reaps every descendant of the test, which is their subreaper. */
void kill_descendants(void);

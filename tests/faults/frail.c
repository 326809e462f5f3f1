/* Linked with --wrap into a copy of custody that only these tests use. Each allocation asks the
 * tracer first. */
#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <unistd.h>

#include "tests/faults/calls.h"

static bool is_refused(void)
{
    int saved = errno;
    if (syscall(SYS_allocation) < 0 && errno == ENOMEM)
        return true;
    errno = saved;
    return false;
}

#define WRAP(type, name, failure, parameters, ...)                                                 \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type frail_##name parameters __asm__("__wrap_" #name);                                         \
    type frail_##name parameters                                                                   \
    {                                                                                              \
        return is_refused() ? (failure) : real_##name(__VA_ARGS__);                                \
    }

WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(DIR *, fdopendir, NULL, (int fd), fd)
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list list), text, format, list)
WRAP(int, __vasprintf_chk, -1, (char **text, int level, const char *format, va_list list), text,
     level, format, list)

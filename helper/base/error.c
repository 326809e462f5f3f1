#include "helper/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A long message is cut at a space, so that the masker never meets half of a secret word. */
PRINTF_LIKE(2, 0) static void compose(struct error *error, const char *format, va_list arguments)
{
    struct error composed;
    int length = vsnprintf(composed.text, sizeof composed.text, format, arguments);
    if (length >= (int)sizeof composed.text) {
        static const char ellipsis[] = " ...";
        char *space = memrchr(composed.text, ' ', sizeof composed.text - sizeof ellipsis);
        memcpy(space ? space : composed.text, ellipsis, sizeof ellipsis);
    }
    memcpy(error->text, composed.text, strlen(composed.text) + 1);
}

int error_set(struct error *error, int code, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        compose(error, format, arguments);
        va_end(arguments);
        error->code = code;
    }
    return -code;
}

int error_from_errno(struct error *error, const char *format, ...)
{
    int code = errno > 0 ? errno : EIO;
    struct error subject;
    va_list arguments;
    va_start(arguments, format);
    compose(&subject, format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s: %s", subject.text, strerror(code));
}

bool error_is_shortage(long result)
{
    return result == -ENOMEM || result == -EMFILE || result == -ENFILE;
}

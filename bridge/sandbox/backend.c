#include "bridge/sandbox/backend.h"

#include <poll.h>

#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/environment.h"

int64_t sandbox_first_mark(const char *run)
{
    uint32_t hash = 2166136261U;
    for (; *run; run++)
        hash = (hash ^ (unsigned char)*run) * 16777619U;
    return (1LL << 51) + (int64_t)(hash >> 1) * SANDBOX_MARKS_A_RUN;
}

const char *sandbox_get(const struct sandbox *sandbox, const char *name)
{
    return environment_get(&sandbox->handle, name);
}

void sandbox_set(struct sandbox *sandbox, const char *name, const char *value)
{
    AUTO_FREE char *copy = text_copy(value);
    environment_set(&sandbox->handle, name, copy);
}

void sandbox_tell(const struct sandbox *sandbox, const char *format, ...)
{
    AUTO_BUF text = {0};
    AUTO_BUF line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    buf_add_text(&line, "custody: ");
    quote_terminal(&line, buf_text(&text), text.length);
    buf_add_byte(&line, '\n');
    if (sandbox->progress >= 0 && fd_wait(sandbox->progress, POLLOUT, 0))
        fd_write_all(sandbox->progress, line.data, line.length);
}

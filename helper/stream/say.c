#include "helper/stream/say.h"

#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/mask/names.h"

PRINTF_LIKE(3, 0)
static void add_line(struct buf *out, struct secrets *secrets, const char *format,
                     va_list arguments)
{
    AUTO_BUF text = {0};
    AUTO_BUF masked = {0};
    buf_vformat(&text, format, arguments);
    mask_message(secrets, buf_text(&text), text.length, &masked);
    quote_terminal(out, buf_text(&masked), masked.length);
    buf_add_byte(out, '\n');
}

void say_compose(struct buf *out, struct secrets *secrets, const char *format, va_list arguments)
{
    buf_add_text(out, "custody: ");
    struct secrets *guessed = secrets ? NULL : secrets_new();
    if (guessed)
        secrets_guess_from_environment(guessed, NULL, NULL);
    add_line(out, secrets ? secrets : guessed, format, arguments);
    secrets_free(guessed);
}

void say_into(struct buf *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_compose(out, NULL, format, arguments);
    va_end(arguments);
}

void say_masked_with(const struct texts *values, const char *text, struct buf *out)
{
    struct secrets *secrets = secrets_new();
    secrets_guess_from_environment(secrets, NULL, NULL);
    for (size_t i = 0; i < values->count; i++)
        secrets_add(secrets, values->items[i], strlen(values->items[i]), NULL);
    mask_message(secrets, text, strlen(text), out);
    secrets_free(secrets);
}

void say(struct secrets *secrets, const char *format, ...)
{
    AUTO_BUF line = {0};
    va_list arguments;
    va_start(arguments, format);
    say_compose(&line, secrets, format, arguments);
    va_end(arguments);
    fd_write_all(STDERR_FILENO, line.data, line.length);
}

void print_line(const char *format, ...)
{
    AUTO_BUF line = {0};
    va_list arguments;
    va_start(arguments, format);
    add_line(&line, NULL, format, arguments);
    va_end(arguments);
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

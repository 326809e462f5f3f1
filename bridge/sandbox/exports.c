#include "bridge/sandbox/exports.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "helper/base/quote.h"

static bool is_shell_name(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && name[i] != '_')
            return false;
    return length > 0 && !isdigit((unsigned char)name[0]);
}

int exports_add(struct buf *script, const struct texts *environment, struct error *error)
{
    for (size_t i = 0; i < environment->count; i++) {
        const char *setting = environment->items[i];
        int length = (int)strcspn(setting, "=");
        if (!is_shell_name(setting, (size_t)length))
            return error_set(error, EINVAL,
                             "cannot pass the variable '%.*s': this backend needs a name of "
                             "letters, digits and underscores",
                             length, setting);
        buf_format(script, "export %.*s=", length, setting);
        quote_shell(script, setting + length + 1);
        buf_add_byte(script, '\n');
    }
    return 0;
}

void exports_add_words(struct buf *script, const struct texts *words)
{
    for (size_t i = 0; i < words->count; i++) {
        buf_add_byte(script, ' ');
        quote_shell(script, words->items[i]);
    }
}

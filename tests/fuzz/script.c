#include "tests/fuzz/script.h"

#include "helper/base/base64.h"

/* Enough for a tail's ring to wrap. */
#define LONGEST_TEXT 10000

static void add_stretch(struct buf *text, unsigned kind, unsigned size)
{
    static const char *const fillers[] = {".", "all is well here\n", "ok\r\n", "9% of C:\\dir "};
    const char *filler = fillers[kind % COUNT_OF(fillers)];
    for (size_t i = 0; i < (size_t)kind * 4 + size; i++)
        buf_add_byte(text, filler[i % strlen(filler)]);
}

static void add_secret(struct buf *text, struct bytes secret, unsigned form, unsigned where)
{
    static const char *const line_ends[] = {"\n", "\r\n"};
    AUTO_BUF encoded = {0};
    if (form & 8) {
        base64_encode(&encoded, secret.data, secret.length);
        secret = bytes_of(&encoded);
    }
    for (size_t i = 0; i < secret.length; i++) {
        unsigned char byte = (unsigned char)secret.data[i];
        unsigned change = where % (secret.length + 1) == i || where >= 0x80 ? form % 8 : 0;
        if (change == 1)
            buf_format(text, "%%%02X", byte);
        else if (change == 2)
            buf_format(text, "\\u%04x", byte);
        else if (change == 3)
            buf_format(text, "%%5Cu%04X", byte);
        else if (change == 4 || change == 5)
            buf_format(text, "%s%c", line_ends[change - 4], byte);
        else if (change == 6)
            return;
        else
            buf_add_byte(text, (char)byte);
    }
}

struct script script_read(struct bytes input)
{
    struct script script = {.secrets = secrets_new()};
    struct bytes list = take_until(&input, "~~");
    while (list.length > 0 && script.count < COUNT_OF(script.values)) {
        struct bytes secret = take_until(&list, "|");
        if (secret.length > 0 && secrets_add(script.secrets, secret.data, secret.length, NULL) == 0)
            script.values[script.count++] = secret;
    }
    while (input.length > 0 && script.text.length < LONGEST_TEXT) {
        const unsigned char *at = (const unsigned char *)input.data;
        bool is_stretch = input.length >= 3 && at[0] == '^';
        bool is_secret = input.length >= 3 && at[0] == '$' && script.count > 0;
        if (is_stretch)
            add_stretch(&script.text, at[1], at[2]);
        else if (is_secret)
            add_secret(&script.text, script.values[at[1] / 16 % script.count], at[1], at[2]);
        else
            buf_add_byte(&script.text, (char)at[0]);
        take(&input, is_stretch || is_secret ? 3 : 1);
    }
    return script;
}

void script_free(struct script *script)
{
    secrets_free(script->secrets);
    buf_free(&script->text);
}

void script_check_masked(const struct script *script, const struct buf *masked)
{
    for (struct bytes rest = bytes_of(masked); rest.length > 0;) {
        struct bytes passed = take_until(&rest, MASK_TEXT);
        CHECK(passed.length < masked->length || same_bufs(masked, &script->text));
        for (size_t i = 0; i < script->count; i++) {
            struct bytes secret = script->values[i];
            if (!memchr(secret.data, '\n', secret.length) &&
                !memchr(secret.data, '\r', secret.length))
                CHECK(!memmem(passed.data, passed.length, secret.data, secret.length));
        }
    }
}

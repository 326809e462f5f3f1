#include "supervisor/batch/filler.h"

#include <errno.h>
#include <string.h>

#include "supervisor/batch/fill.h"

char *filler_copy(struct filler *filler, const char *text, bool is_shell, struct error *error)
{
    if (filler->values->count == 0)
        return text_copy(text);
    AUTO_BUF out = {0};
    if ((is_shell ? fill_shell : fill_text)(filler->values, text, &out, error) < 0)
        return NULL;
    filler->filled += out.length;
    return fill_check_length(filler->filled, error) < 0 ? NULL : text_copy(buf_text(&out));
}

static int add_word(struct filler *filler, const char *word, bool is_shell, struct texts *words,
                    struct error *error)
{
    char *filled = filler_copy(filler, word, is_shell, error);
    if (filled)
        texts_adopt(words, filled);
    return filled ? 0 : -EINVAL;
}

int filler_add_text(struct filler *filler, const char *text, bool is_command, struct texts *words,
                    struct error *error)
{
    AUTO_FREE char *filled = filler_copy(filler, text, is_command, error);
    if (!filled)
        return -EINVAL;
    if (is_command)
        texts_split(words, *filled == '-' || *filled == '+' ? "/bin/sh -c --" : "/bin/sh -c", " ");
    texts_add(words, filled);
    return 0;
}

int filler_add_json(struct filler *filler, const struct json *value, bool is_command,
                    struct texts *words, struct error *error)
{
    const char *text = json_text(value);
    bool fits = text ? text[strspn(text, " \t\r\n")] : json_is(value, JSON_ARRAY) && value->length;
    for (const struct json *item = json_first(value); item && fits; item = item->next)
        fits = json_text(item) != NULL;
    if (!fits)
        return error_set(
            error, EINVAL,
            "\"%s\" must be a string, or an array of strings, not empty and with no NUL",
            value->key);
    for (const struct json *item = json_first(value); item; item = item->next)
        if (add_word(filler, item->text, fill_is_script(words, item->text), words, error) < 0)
            return -EINVAL;
    return text ? filler_add_text(filler, text, is_command, words, error) : 0;
}

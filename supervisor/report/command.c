#include "supervisor/report/command.h"

#include "helper/base/quote.h"
#include "helper/base/texts.h"

/* The script of `/bin/sh -c SCRIPT`, or NULL. */
static const char *shell_text(const struct json *argv)
{
    const struct json *word = json_first(argv);
    bool is_shell = word && argv->length == 3 && text_equal(json_text(word), "/bin/sh") &&
                    text_equal(json_text(word->next), "-c");
    return is_shell ? json_text(word->next->next) : NULL;
}

void result_add_command(const struct json *result, struct buf *out)
{
    const struct json *argv = json_get(result, "argv");
    const char *text = json_text(json_get(result, "command"));
    if (text || (text = shell_text(argv))) {
        buf_add_text(out, text);
        return;
    }
    for (const struct json *word = json_first(argv); word; word = word->next) {
        quote_shell(out, json_text(word) ? word->text : "");
        buf_add_text(out, word->next ? " " : "");
    }
}

bool result_is_named(const struct json *result)
{
    const struct json *named = json_get(result, "named");
    const struct json *position = json_get(result, "position");
    if (named)
        return json_is(named, JSON_TRUE);
    return !position || !text_equal(position->text, json_text(json_get(result, "id")));
}

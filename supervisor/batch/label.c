#include "supervisor/batch/label.h"

#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"
#include "supervisor/batch/spec.h"
#include "supervisor/run/gather.h"
#include "teardown/resource/masking.h"

#define MOST_COLUMNS 100
#define CUT "..."

/* No character before these is wider than one column, and none is wider than two. */
#define FIRST_WIDE 0x1100

void label_fit(struct buf *text, size_t columns)
{
    size_t used = 0;
    size_t kept = 0;
    for (size_t at = 0; at < text->length && used <= columns;) {
        uint32_t character;
        at += utf8_decode_lossy(text->data + at, text->length - at, &character);
        used += character < FIRST_WIDE ? 1 : 2;
        kept = used + strlen(CUT) <= columns ? at : kept;
    }
    if (used <= columns)
        return;
    buf_resize(text, kept);
    buf_add_text(text, columns >= strlen(CUT) ? CUT : "");
}

static void add_as_one_line(const char *text, struct buf *out)
{
    AUTO_BUF line = {0};
    quote_terminal(&line, text, strlen(text));
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '\n' || line.data[i] == '\t')
            line.data[i] = ' ';
    label_fit(&line, MOST_COLUMNS);
    buf_add_text(out, buf_text(&line));
}

/* A command for the shell is shown as it was written. */
static void add_words(const struct texts *words, struct buf *out)
{
    bool is_script = words->count > 2 && text_equal(words->items[0], "/bin/sh") &&
                     text_equal(words->items[1], "-c") &&
                     words->count == (text_equal(words->items[2], "--") ? 4 : 3);
    AUTO_BUF command = {0};
    for (size_t i = 0; i < words->count && !is_script; i++) {
        buf_add_text(&command, i ? " " : "");
        quote_shell(&command, words->items[i]);
    }
    add_as_one_line(is_script ? words->items[words->count - 1] : buf_text(&command), out);
}

void label_command(const struct json *report, struct buf *out)
{
    const char *beside_helper = json_text(json_get(report, "command"));
    if (beside_helper) {
        add_as_one_line(beside_helper, out);
        return;
    }
    AUTO_TEXTS words = {0};
    const struct json *argv = json_get(json_get(report, "receipt"), "argv");
    for (const struct json *word = json_first(argv); word; word = word->next)
        texts_add(&words, json_text(word) ? word->text : "");
    add_words(&words, out);
}

/* A sandbox's backend is still the first of the arguments. */
static void list_command(const struct options *options, struct texts *words)
{
    if (options->exec) {
        texts_split(words, "/bin/sh -c", " ");
        texts_add(words, options->exec);
        return;
    }
    for (size_t i = options->command == COMMAND_SANDBOX; i < options->arguments.count; i++)
        texts_add(words, options->arguments.items[i]);
}

void label_order(const struct plan *plan, const struct order *order, struct buf *out)
{
    AUTO_SPEC spec = {0};
    struct error ignored;
    if (spec_read(&spec, plan->options, &plan->input, &order->entry, &ignored) < 0)
        return;
    AUTO_TEXTS words = {0};
    AUTO_TEXTS half_masked = {0};
    AUTO_TEXTS masked = {0};
    if (spec.is_named)
        texts_add(&words, spec.id);
    else
        list_command(&spec.options, &words);
    struct secrets *own = secrets_new();
    gather_secrets_at_hand(&spec.options, own);
    mask_command_line(own, &words, &half_masked);
    mask_command_line(plan->secrets, &half_masked, &masked);
    secrets_free(own);
    if (spec.is_named)
        add_as_one_line(masked.items[0], out);
    else
        add_words(&masked, out);
    buf_add_text(out, order->needs_setup ? " (setup)" : order->repeat == 0 ? " (warm-up)" : "");
}

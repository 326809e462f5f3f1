#include "supervisor/sandbox/shell_state.h"

#include <string.h>

#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/quote.h"
#include "helper/base/utf8.h"

#define NAME_BYTES ASCII_ALPHANUMERIC "_"

/* Linux allows one argument 128 KiB. */
#define LONGEST_PIECE ((size_t)64 << 10)

static void add_for_each_name(struct buf *script, const struct texts *settings, bool saves)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];
        int length = (int)strspn(setting, NAME_BYTES);
        if (setting[length] != '=' || strchr("0123456789=", setting[0]))
            continue;
        if (saves)
            buf_format(script, "_custody_%zu=$%.*s\n", i, length, setting);
        else
            buf_format(script, "export %.*s=\"$_custody_%zu\"; unset _custody_%zu\n", length,
                       setting, i, i);
    }
}

/* Cuts between characters, since some backends send their arguments as JSON. */
static void cut_into_pieces(const char *text, struct texts *pieces)
{
    while (*text) {
        size_t length = strnlen(text, LONGEST_PIECE);
        for (int i = 0; i < 3 && ((unsigned char)text[length] & 0xc0) == 0x80; i++)
            length++;
        texts_adopt(pieces, text_copy_bytes(text, length));
        text += length;
    }
}

void shell_state_wrap(const struct shell_state *state, struct texts *argv)
{
    AUTO_BUF text = {0};
    for (size_t i = 0; i < argv->count; i++) {
        buf_add_text(&text, i ? " " : "");
        if (argv->count == 1)
            buf_add_text(&text, argv->items[i]);
        else
            quote_shell(&text, argv->items[i]);
    }
    AUTO_TEXTS pieces = {0};
    cut_into_pieces(buf_text(&text), &pieces);
    AUTO_BUF script = {0};
    /* In braces, all of it is read before the user's aliases and options are in force. */
    buf_add_text(&script, "{ _custody_file=$2 _custody_text=");
    for (size_t i = 0; i < pieces.count; i++)
        buf_format(&script, "${%zu}", i + 3);
    buf_format(&script, " _custody_changed=%s\n",
               state->has_directory || state->settings->count > 0 ? "1" : "");
    add_for_each_name(&script, state->settings, true);
    buf_format(&script, "%s%s%s", state_print_script, state_save_script, state_load_script);
    buf_add_text(&script, state->has_directory ? "" : state_enter_script);
    add_for_each_name(&script, state->settings, false);
    buf_add_byte(&script, '}');

    const char *words[] = {"sh",        "-c",       state_choose_script, "sh", state_run_script,
                           script.data, state->file};
    texts_free(argv);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        texts_add(argv, words[i]);
    for (size_t i = 0; i < pieces.count; i++)
        texts_add(argv, pieces.items[i]);
}

#include "supervisor/sandbox/carry.h"

#include <string.h>

#include "helper/base/quote.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

/* The state is put together first and written at once, since another command may be reading it.
 * `command` keeps a line that the shell cannot read back from ending it. */
static const char ending[] =
    "_custody_save() {\n"
    "  _custody_status=$?; set +eux\n"
    "  _custody_state=$(export _custody_directory=\"$PWD\"; export -p)\n"
    "  (umask 077; printf '%s\\n' \"$_custody_state\" >|\"$_custody_file\")\n"
    "  exit \"$_custody_status\"\n"
    "} 2>/dev/null\n"
    "trap _custody_save EXIT\n"
    "_custody_text=$2; set --; eval \"$_custody_text\"\n";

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
            buf_format(script, "export %.*s=\"$_custody_%zu\"\n", length, setting, i);
    }
}

void carry_wrap(const struct carry *carry, struct texts *argv)
{
    AUTO_BUF text = {0};
    for (size_t i = 0; i < argv->count; i++) {
        buf_add_text(&text, i ? " " : "");
        if (argv->count == 1)
            buf_add_text(&text, argv->items[i]);
        else
            quote_shell(&text, argv->items[i]);
    }
    AUTO_BUF script = {0};
    buf_add_text(&script, "_custody_file=$1; _custody_start=$PWD\n");
    add_for_each_name(&script, carry->settings, true);
    buf_format(&script,
               "[ -r \"$1\" ] && command . \"$1\" 2>/dev/null\n"
               "cd \"%s\" 2>/dev/null || cd \"$_custody_start\"\n"
               "unset _custody_directory\n",
               carry->has_directory ? "$_custody_start" : "${_custody_directory:-$_custody_start}");
    add_for_each_name(&script, carry->settings, false);
    buf_add_text(&script, ending);

    const char *words[] = {"sh", "-c", script.data, "sh", carry->file, buf_text(&text)};
    texts_free(argv);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        texts_add(argv, words[i]);
}

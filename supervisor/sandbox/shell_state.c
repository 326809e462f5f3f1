#include "supervisor/sandbox/shell_state.h"

#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"

#define NAME_BYTES ASCII_ALPHANUMERIC "_"

/* `command` keeps a line that the shell cannot read back from ending it. */
static const char load[] = "[ -r \"$1\" ] && command . \"$1\" 2>/dev/null\n"
                           "_custody_previous=$OLDPWD; cd \"$_custody_start\" 2>/dev/null\n";

/* What was meant for one directory could do harm in another. */
static const char enter[] =
    "[ -z \"$_custody_directory\" ] || cd \"$_custody_directory\" 2>/dev/null || {\n"
    "  printf 'custody: cannot enter the directory %s; the next command starts in %s\\n' "
    "\"$_custody_directory\" \"$PWD\" >&2\n"
    "  _custody_text='exit 125' _custody_changed=1\n"
    "}\n"
    "OLDPWD=${_custody_previous:-$OLDPWD}\n";

/* Other commands may be running. So one that changed nothing writes nothing, and the file is
 * replaced whole wherever there is an mv. A variable that was unset has to be named, or the
 * sandbox's value would come back; a line of a value can only add a name that is unset anyway. */
static const char ending[] =
    "_custody_state() { export _custody_directory=\"$PWD\"; export -p; }\n"
    "_custody_write() {\n"
    "  umask 077; IFS='\n'; _custody_names=\n"
    "  for _custody_name in $_custody_before $_custody_unset; do\n"
    "    _custody_name=${_custody_name%%=*}; _custody_name=${_custody_name#export }\n"
    "    case $_custody_name in ''|_custody_*|[0-9]*|*[!" NAME_BYTES "]*) continue;; esac\n"
    "    eval \"[ \\\"\\${$_custody_name+set}\\\" ]\" ||\n"
    "      _custody_names=\"$_custody_names$_custody_name$IFS\"\n"
    "  done\n"
    "  set -- \"_custody_unset='$_custody_names'\" 'unset $_custody_unset' \"$_custody_after\"\n"
    "  printf '%s\\n' \"$@\" >|\"$_custody_file.$$\" &&\n"
    "    command -p mv -f \"$_custody_file.$$\" \"$_custody_file\" ||\n"
    "    { printf '%s\\n' \"$@\" >|\"$_custody_file\"; : >|\"$_custody_file.$$\"; }\n"
    "}\n"
    "_custody_save() {\n"
    "  _custody_status=$?; set -f +aeux\n"
    "  _custody_after=$(unset _custody_status; _custody_state)\n"
    "  [ \"$_custody_changed$_custody_before\" = \"$_custody_after\" ] || (_custody_write)\n"
    "  exit \"$_custody_status\"\n"
    "} 2>/dev/null\n"
    "unset _custody_directory; _custody_before=$(_custody_state)\n"
    "trap _custody_save EXIT\n"
    "set --; eval \"$_custody_text\"\n";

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
    AUTO_BUF script = {0};
    buf_format(&script,
               "_custody_file=$1 _custody_text=$2 _custody_start=$PWD _custody_changed=%s\n",
               state->has_directory || state->settings->count > 0 ? "1" : "");
    add_for_each_name(&script, state->settings, true);
    buf_add_text(&script, load);
    buf_add_text(&script, state->has_directory ? "" : enter);
    add_for_each_name(&script, state->settings, false);
    buf_add_text(&script, ending);

    const char *words[] = {"sh", "-c", script.data, "sh", state->file, buf_text(&text)};
    texts_free(argv);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        texts_add(argv, words[i]);
}

/* The tables, as specifications for zsh's _arguments. */

#include <string.h>

#include "helper/base/quote.h"
#include "supervisor/cli/completion/offer.h"
#include "supervisor/cli/completion/scripts.h"

static const char opening[] =
    "#compdef custody\n"
    "# Completion for zsh, from `custody completion zsh`.\n"
    "\n"
    "_custody_runs() {\n"
    "    local -a rows=(${(f)\"$(${(Q)~custody_program} ps 2>/dev/null)\"})\n"
    "    compadd \"$@\" -- ${${rows:#RUN *}%% *}\n"
    "}\n"
    "\n"
    "_custody() {\n"
    "    local custody_program=$words[1]\n"
    "    local -a known=(\n";

static const char dispatch[] =
    "    )\n"
    "    if [[ $CURRENT == 2 && $PREFIX == -* ]]; then\n"
    "        compadd -- --help --version\n"
    "        return\n"
    "    elif [[ $CURRENT == 2 || $CURRENT:$words[2] == 3:help ]]; then\n"
    "        _describe command known\n"
    "        return\n"
    "    fi\n"
    "    shift words\n"
    "    (( CURRENT-- ))\n"
    "    case $words[1] in\n";

static const char closing[] = "    esac\n"
                              "}\n"
                              "\n"
                              "# Found on fpath, this file is the function's first call.\n"
                              "if [[ $funcstack[1] == _custody ]]; then\n"
                              "    _custody \"$@\"\n"
                              "else\n"
                              "    compdef _custody custody\n"
                              "fi\n";

static void add_escaped(const char *text, struct buf *spec)
{
    for (; *text; text++)
        buf_format(spec, "%s%c", strchr("\\[]:", *text) ? "\\" : "", *text);
}

static void add_offer(const struct offer *offer, struct buf *spec)
{
    static const char *const actions[] = {
        [OFFER_FILES] = "_files",
        [OFFER_FOLDERS] = "_files -/",
        [OFFER_RUNS] = "_custody_runs",
        [OFFER_COMMAND] = " _normal",
    };
    add_escaped(offer->placeholder, spec);
    if (offer->kind == OFFER_WORDS)
        buf_format(spec, ":(%s)", buf_text(&offer->words));
    else
        buf_format(spec, ":%s", actions[offer->kind]);
}

static void add_argument(const struct buf *spec, struct buf *out)
{
    buf_add_text(out, " \\\n            ");
    quote_shell(out, spec->data);
}

/* Each is marked as repeatable, which it is: of those that are not lists, the last one counts. */
static void add_option(const struct option *option, struct buf *out)
{
    AUTO_BUF spec = {0};
    bool needs_value = option_needs_value(option);
    buf_format(&spec, "*--%s%s[", option->name, needs_value ? "=" : option->value ? "=-" : "");
    add_escaped(option->help, &spec);
    buf_add_byte(&spec, ']');
    if (option->value) {
        AUTO_OFFER offer = offer_for_option(option);
        buf_add_text(&spec, needs_value ? ":" : "::");
        add_offer(&offer, &spec);
    }
    add_argument(&spec, out);
}

static void add_operand(const struct offer *offer, struct buf *out)
{
    AUTO_BUF spec = {0};
    buf_add_text(&spec, offer->kind == OFFER_COMMAND ? "(-)*:::" : offer->repeats ? "*:" : ":");
    add_offer(offer, &spec);
    add_argument(&spec, out);
}

static void add_command(const struct command_entry *entry, struct buf *out)
{
    buf_format(out, "    %s)\n        _arguments -S : '--help[list the options]'", entry->name);
    for (const struct option *option = option_table; option->name; option++)
        if (option->commands & entry->command)
            add_option(option, out);
    for (size_t i = 0; i < offer_count_operands(entry); i++) {
        AUTO_OFFER offer = offer_for_operand(entry, i);
        add_operand(&offer, out);
    }
    buf_add_text(out, "\n        ;;\n");
}

void completion_for_zsh(struct buf *out)
{
    buf_add_text(out, opening);
    for (const struct command_entry *entry = command_table; entry->name; entry++) {
        AUTO_FREE char *described = text_format("%s:%s", entry->name, entry->help);
        buf_add_text(out, "        ");
        quote_shell(out, described);
        buf_add_byte(out, '\n');
    }
    buf_add_text(out, dispatch);
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        add_command(entry, out);
    buf_add_text(out, closing);
}

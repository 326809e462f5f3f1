/* The tables, as the function that bash.sh asks for them. */

#include "supervisor/cli/completion/offer.h"
#include "supervisor/cli/completion/scripts.h"

/* bash.sh, which the Makefile embeds. */
extern const char completion_bash[];

static void add_offer(const struct offer *offer, struct buf *out)
{
    static const char *const kinds[] = {
        [OFFER_WORDS] = "words", [OFFER_FILES] = "files",     [OFFER_FOLDERS] = "folders",
        [OFFER_RUNS] = "runs",   [OFFER_COMMAND] = "command",
    };
    buf_format(out, "'%s%s%s'", kinds[offer->kind], offer->words.length ? " " : "",
               buf_text(&offer->words));
}

static void add_option(const struct option *option, struct buf *out)
{
    buf_format(out, "            [--%s]=", option->name);
    if (option_needs_value(option)) {
        AUTO_OFFER offer = offer_for_option(option);
        add_offer(&offer, out);
    } else {
        buf_add_text(out, "''");
    }
    buf_add_byte(out, '\n');
}

static void add_command(const struct command_entry *entry, struct buf *out)
{
    buf_format(out, "    %s)\n        options=(\n            [--help]=''\n", entry->name);
    for (const struct option *option = option_table; option->name; option++)
        if (option->commands & entry->command)
            add_option(option, out);
    buf_add_text(out, "        )\n");
    for (size_t i = 0; i < offer_count_operands(entry); i++) {
        AUTO_OFFER offer = offer_for_operand(entry, i);
        if (offer.repeats)
            buf_add_text(out, "        rest=");
        else
            buf_format(out, "        operands[%zu]=", i);
        add_offer(&offer, out);
        buf_add_byte(out, '\n');
    }
    buf_add_text(out, "        ;;\n");
}

void completion_for_bash(struct buf *out)
{
    buf_format(out, "%s\n_custody_commands() {\n    echo", completion_bash);
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        buf_format(out, " %s", entry->name);
    buf_add_text(out, "\n}\n\n_custody_describe() {\n    case $1 in\n");
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        add_command(entry, out);
    buf_add_text(out, "    esac\n}\n\ncomplete -F _custody custody\n");
}

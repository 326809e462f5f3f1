/* The tables, as `complete` commands over the functions in fish.fish. */

#include "helper/base/quote.h"
#include "supervisor/cli/completion/offer.h"
#include "supervisor/cli/completion/scripts.h"

/* fish.fish, which the Makefile embeds. */
extern const char completion_fish[];

static void end_with_help(const char *help, struct buf *out)
{
    buf_add_text(out, " -d ");
    quote_shell(out, help);
    buf_add_byte(out, '\n');
}

static void add_offer(const struct offer *offer, struct buf *out)
{
    if (offer->kind == OFFER_FILES)
        buf_add_text(out, " -F");
    else if (offer->kind == OFFER_FOLDERS)
        buf_add_text(out, " -f -a '(__fish_complete_directories)'");
    else if (offer->kind == OFFER_RUNS)
        buf_add_text(out, " -f -a '(__custody_runs)'");
    else
        buf_format(out, " -f -a '%s'", buf_text(&offer->words));
}

static void add_option(const char *command, const struct option *option, struct buf *out)
{
    bool needs_value = option_needs_value(option);
    if (needs_value)
        buf_format(out, "set -a __custody_takes_word '%s --%s'\n", command, option->name);
    buf_format(out, "complete -c custody -n '__custody_wants_option %s' -l %s", command,
               option->name);
    if (needs_value) {
        AUTO_OFFER offer = offer_for_option(option);
        buf_add_text(out, " -r");
        add_offer(&offer, out);
    }
    end_with_help(option->help, out);
}

static void add_operand(const struct command_entry *entry, size_t index, struct buf *out)
{
    AUTO_OFFER offer = offer_for_operand(entry, index);
    size_t number = index + 1;
    if (offer.kind == OFFER_COMMAND)
        buf_format(out, "set -a __custody_takes_line '%s %zu'\n", entry->name, number);
    buf_format(out, "complete -c custody -n '__custody_wants_operand %s %s %zu'", entry->name,
               offer.repeats ? "-ge" : "-eq", number);
    if (offer.kind == OFFER_COMMAND)
        buf_format(out, " -a '(__custody_command_line %s %zu)'", entry->name, number);
    else
        add_offer(&offer, out);
    buf_add_byte(out, '\n');
}

static void add_command(const struct command_entry *entry, struct buf *out)
{
    static const struct option help = {.name = "help", .help = "list the options"};
    buf_format(out, "\ncomplete -c custody -n __custody_wants_name -a %s", entry->name);
    end_with_help(entry->help, out);
    add_option(entry->name, &help, out);
    for (const struct option *option = option_table; option->name; option++)
        if (option->commands & entry->command)
            add_option(entry->name, option, out);
    for (size_t i = 0; i < offer_count_operands(entry); i++)
        add_operand(entry, i, out);
}

void completion_for_fish(struct buf *out)
{
    buf_add_text(out, completion_fish);
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        add_command(entry, out);
}

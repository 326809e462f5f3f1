#include "supervisor/cli/help.h"

#include "bridge/sandbox/backends.h"

static const char exit_statuses[] =
    "\nExit status, the first that applies:\n"
    "  125       bad usage, or the run could not be set up\n"
    "  123       the release is not verified\n"
    "  126, 127  the command cannot be executed, was not found\n"
    "  124       --timeout or a limit ended it, or --linger cut off its output\n"
    "  122       the helper did not come up\n"
    "  121       --fail-on-leak\n"
    "  else      the command's own, 128+N for a signal; for a helper 0, or that of --exec,\n"
    "            or 1 if it ended before it was asked to\n";

static const char batch_statuses[] =
    "\nFILE has a shell command on each line, or JSON lines with id, command and options; - is "
    "stdin.\n"
    "\nExit status, the first that applies:\n"
    "  125       bad usage or input, or the batch could not go on\n"
    "  123       a release is not verified\n"
    "  128+N     signal N interrupted it\n"
    "  1         a trial did not pass\n";

void help_overview(struct buf *out)
{
    buf_add_text(out, "Usage: custody COMMAND [options] ...\n\n"
                      "Nothing outlives the run, and a receipt proves it.\n\nCommands:\n");
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        buf_format(out, "  %-11s %s\n", entry->name, entry->help);
    buf_add_text(out, "\n'custody COMMAND --help' lists a command's options, and 'custody "
                      "--version' prints the version.\n");
}

static void add_option(const struct option *option, struct buf *out)
{
    AUTO_FREE char *form =
        option->type == OPTION_MAYBE_TEXT
            ? text_format("--%s[=%s]", option->name, option->value)
            : text_format("--%s %s", option->name, option->value ? option->value : "");
    buf_format(out, "  %-25s %s", form, option->help);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        buf_format(out, "%s %s", i ? "," : ":", option->choices[i]);
    if (option->type == OPTION_TEXTS || option->type == OPTION_FDS ||
        option->type == OPTION_SIGNALS)
        buf_add_text(out, " (repeatable)");
    buf_add_byte(out, '\n');
}

static void add_backends(struct buf *out)
{
    buf_add_text(out, "\nBACKEND is ");
    backend_add_names(out);
    buf_add_text(out, ", hermes, or a plugin's name.\n");
}

void help_command(const struct command_entry *entry, struct buf *out)
{
    AUTO_BUF options = {0};
    for (const struct option *option = option_table; option->name; option++)
        if (option->commands & entry->command)
            add_option(option, &options);
    buf_format(out, "Usage: custody %s%s%s%s\n\n  %s\n", entry->name,
               options.length ? " [options]" : "", *entry->operands ? " " : "", entry->operands,
               entry->help);
    if (options.length)
        buf_format(out, "\nOptions:\n%s", options.data);
    if (entry->command == COMMAND_SANDBOX)
        add_backends(out);
    if (entry->command & COMMANDS_SUPERVISING)
        buf_add_text(out, exit_statuses);
    if (entry->command == COMMAND_BATCH)
        buf_add_text(out, batch_statuses);
}

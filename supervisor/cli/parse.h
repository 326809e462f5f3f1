/* Reading the command line. */
#pragma once

#include "supervisor/cli/commands.h"

/* The command of that name; or NULL, with the nearest one suggested. */
const struct command_entry *parse_command(const char *name, struct error *error);

/* The command's option that is written so, dashes and all; or NULL, with the nearest suggested. */
const struct option *parse_option_name(const struct command_entry *entry, const char *written,
                                       struct error *error);

/* Once all is in: checks the number of operands, and completes a run's options. */
int parse_check_operands(struct options *options, struct error *error);

enum parse_result {
    PARSE_DONE,
    PARSE_HELP,
    PARSE_FAILED,
};

/* `words` are what follows the command's name, ended by NULL. For a command that runs something,
 * the first word that is no option begins what it runs. */
enum parse_result parse_words(const struct command_entry *entry, char **words,
                              struct options *options, struct error *error);

/* For a command line that was refused: takes from `words` what a run would, past any fault. */
void parse_despite_faults(char **words, struct options *options);

/* The command's option, or `another` word if that is not NULL, that `name` may be a slip for. */
const char *parse_nearest_option(enum command command, const char *name, const char *another);

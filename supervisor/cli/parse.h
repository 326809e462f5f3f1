/* Reading the command line. */
#pragma once

#include "supervisor/options/lookup.h"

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

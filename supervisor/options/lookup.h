/* Finding commands and options by name, for the command line, `serve` requests and batch files. */
#pragma once

#include "supervisor/options/options.h"

struct command_entry {
    const char *name;
    enum command command;
    const char *operands; /* for the usage line */
    size_t least_operands;
    size_t most_operands;
    const char *help;
    int (*perform)(const struct options *options);
};

/* Defined by the program, and ended by an entry with no name. */
extern const struct command_entry command_table[];

/* The command of that name; or NULL, with the nearest one suggested. */
const struct command_entry *parse_command(const char *name, struct error *error);

/* The command's option that is written so, dashes and all; or NULL, with the nearest suggested. */
const struct option *parse_option_name(const struct command_entry *entry, const char *written,
                                       struct error *error);

/* Once all is in: checks the number of operands. */
int parse_check_operands(const struct options *options, struct error *error);

/* The command's option, or `another` word if that is not NULL, that `name` may be a slip for. */
const char *parse_nearest_option(enum command command, const char *name, const char *another);

/* The one of `words`, which end with NULL, that `word` may be a slip for; or NULL. */
const char *parse_nearest_word(const char *word, const char *const *words);

/* A key in a file may have underscores for an option's dashes. To be freed. */
char *option_name_of_key(const char *key, size_t length);

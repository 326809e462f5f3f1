/* What a shell should offer for an option's value or for an operand. It is read off the placeholder
 * in the help, so a new option or command needs nothing here unless it brings a new kind. */
#pragma once

#include "supervisor/cli/commands.h"

enum offer_kind {
    OFFER_WORDS, /* `words`, of which there may be none */
    OFFER_FILES,
    OFFER_FOLDERS,
    OFFER_RUNS,
    OFFER_COMMAND, /* a whole command line, which takes all the words that are left */
};

struct offer {
    enum offer_kind kind;
    char *placeholder;
    struct buf words; /* with spaces between them */
    bool repeats;
};

#define AUTO_OFFER __attribute__((cleanup(offer_free))) struct offer

void offer_free(struct offer *offer);

/* For an option that has a value. */
struct offer offer_for_option(const struct option *option);

/* How many operands the usage line has, and the offer for one of them, counting from 0. */
size_t offer_count_operands(const struct command_entry *entry);
struct offer offer_for_operand(const struct command_entry *entry, size_t index);

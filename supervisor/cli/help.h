/* --help, made from the tables of commands and options. */
#pragma once

#include "supervisor/cli/commands.h"

void help_overview(struct buf *out);
void help_command(const struct command_entry *entry, struct buf *out);

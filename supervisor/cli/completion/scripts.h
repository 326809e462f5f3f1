/* Each adds a shell's whole completion script, made from the tables of commands and options. */
#pragma once

#include "helper/base/buf.h"

void completion_for_bash(struct buf *out);
void completion_for_zsh(struct buf *out);
void completion_for_fish(struct buf *out);

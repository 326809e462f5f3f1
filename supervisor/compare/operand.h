/* What OLD and NEW stand for. */
#pragma once

#include "helper/base/texts.h"

/* Adds the batches' folders that lie in `path`, if it is a folder of shards; otherwise `path`. */
void operand_list_batches(const char *path, struct texts *batches);

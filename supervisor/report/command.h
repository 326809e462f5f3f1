/* What a result says that its trial ran. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/json.h"

/* Adds the command as it would be typed into a shell. */
void result_add_command(const struct json *result, struct buf *out);

/* Whether the file of trials gave the id, which is otherwise a position. */
bool result_is_named(const struct json *result);

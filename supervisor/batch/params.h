/* The parameters of one line of a batch, and the combinations of their values. A range is never
 * spelled out, so memory depends only on what was written. */
#pragma once

#include "helper/base/json.h"
#include "helper/base/texts.h"

#define PARAMS_MAX 64

struct param;

/* Start from {0}. */
struct params {
    struct param *items;
    size_t count;
};

#define AUTO_PARAMS __attribute__((cleanup(params_free))) struct params

/* `given` has NAME=VALUES from the command line. `line` is a JSON object whose own parameters
 * replace those and add to them, or NULL. No message repeats a value, which may be a secret. */
int params_read(struct params *params, const struct texts *given, const struct json *line,
                struct error *error);
void params_free(struct params *params);

/* Whether params_read() reads the member of a line that has this name. */
bool params_is_key(const char *name);

/* How many combinations there are, which is 1 with no parameter. It stops at UINT32_MAX. */
uint32_t params_combinations(const struct params *params);

/* Adds NAME=VALUE for each parameter. Combinations count from 0; the last parameter varies fastest.
 */
void params_choose(const struct params *params, uint32_t combination, struct texts *values);

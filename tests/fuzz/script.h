/* An input for the masker: SECRET|SECRET~~TEXT. So that a short input can stand for a long text,
 * `^` there is a clean stretch and `$` a secret; the two bytes after either say which, and how. */
#pragma once

#include "helper/mask/secrets.h"
#include "tests/fuzz/fuzz.h"

struct script {
    struct secrets *secrets;
    struct bytes values[4];
    size_t count;
    struct buf text;
};

#define AUTO_SCRIPT __attribute__((cleanup(script_free))) struct script

struct script script_read(struct bytes input);
void script_free(struct script *script);

/* No secret of one line is between the masks, and without a mask nothing has changed. */
void script_check_masked(const struct script *script, const struct buf *masked);

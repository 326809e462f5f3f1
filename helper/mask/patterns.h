/* The byte strings that give a secret away. Escapes are not among them, since an encoder may
 * escape any bytes it likes: the scanner undoes those instead. */
#pragma once

#include "helper/mask/block_filter.h"
#include "helper/mask/matcher.h"
#include "helper/mask/prefilter.h"
#include "helper/mask/spellings.h"

struct patterns {
    struct matcher matchers[FORM_COUNT];
    struct prefilter prefilter;
    struct block_filter *filter; /* which scanning changes */
};

struct patterns *patterns_new(void);
void patterns_free(struct patterns *patterns);

/* Adds all that spellings_list() gives. */
void patterns_add_secret(struct patterns *patterns, const char *bytes, size_t length,
                         bool is_guess);

/* Must come between adding and scanning. */
void patterns_compile(struct patterns *patterns);

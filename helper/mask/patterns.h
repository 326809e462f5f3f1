/* The byte strings that give a secret away. Escapes are not among them, since an encoder may
 * escape any bytes it likes: the scanner undoes those instead. */
#pragma once

#include "helper/mask/matcher.h"
#include "helper/mask/prefilter.h"
#include "helper/mask/sieve.h"

/* So much of a secret is masked even without the rest: a line of it, or what a cut has left. */
#define PIECE_BYTES 8

enum form {
    FORM_PLAIN,  /* a run of line ends counts as one LF */
    FORM_BASE64, /* line ends do not count */
    FORM_COUNT,
};

struct patterns {
    struct matcher matchers[FORM_COUNT];
    struct prefilter prefilter;
    struct sieve *sieve; /* which scanning changes */
};

struct patterns *patterns_new(void);
void patterns_free(struct patterns *patterns);

/* A secret here has no line end at either edge, and GRAM_BYTES or more other bytes. */

/* Adds each spelling of a secret, and of its longer lines. */
void patterns_add_secret(struct patterns *patterns, const char *bytes, size_t length);

/* Adds every gram of each spelling, so that any piece of it is found as overlapping matches. */
void patterns_add_grams(struct patterns *patterns, const char *bytes, size_t length);

/* Must come between adding and scanning. */
void patterns_compile(struct patterns *patterns);

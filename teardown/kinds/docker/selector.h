/* One selector: a template in which {run} and the handshake's {KEY}s stand for their values, and
 * {{ and }} for braces. */
#pragma once

#include "bridge/docker/objects.h"

enum selector_type {
    SELECTOR_NAME,
    SELECTOR_LABEL,
};

struct selector {
    enum selector_type type;
    const char *template;
    const char *value; /* the template filled in; NULL until it is */
};

/* "name" or "label": the engine's filter, and the end of the option's name. */
const char *selector_word(enum selector_type type);

/* Refuses a template that could never select anything, or could select everything. */
int selector_check(const struct selector *selector, bool has_handshake, struct error *error);

/* Whether it holds {run}, so that whatever it matches is this run's. */
bool selector_names_run(const struct selector *selector);

bool selector_needs_handshake(const struct selector *selector);

/* The template filled in, to be freed. NULL if a key is missing from `handshake`, is empty, or is
 * neither a string nor a number. */
char *selector_fill(const struct selector *selector, const char *run, const struct json *handshake);

/* A value for the engine's filter that finds all that the selector could come to match, to be
 * freed; NULL if that could be anything. */
char *selector_widest_filter(const struct selector *selector, const char *run);

/* Whether it is filled in, and something of this type could match it. */
bool selector_applies(const struct selector *selector, enum docker_type type);

/* Whether the object matches exactly. */
bool selector_matches(const struct selector *selector, enum docker_type type,
                      const struct json *object);

/* One concrete thing that a release had to deal with: an item of the receipt's `resources`. */
#pragma once

#include "helper/base/hash_index.h"
#include "helper/process/evidence.h"

enum thing_state {
    THING_REMAINING, /* it is there, and it is the run's */
    THING_REMOVED,   /* it was there, and a later look did not find it */
    THING_UNKNOWN,   /* nobody could look, or tell whose it is */
    THING_KEPT,      /* it is there, and it is not to be removed */
};

/* All the strings are owned, and all but `kind` may be NULL. */
struct thing {
    char *kind; /* "process", "container", "network", "volume", "directory", ... */
    char *id;
    char *name;
    char *mark;   /* tells it from a later thing with the same id, such as a start time */
    char *detail; /* why it remains, or is unknown */
    char *remedy; /* a shell command */
    struct evidence *evidence; /* for a process */
    char *image;               /* for a container */
    char *status;              /* the engine's word for a container's state, such as "exited" */
    enum thing_state state;
    bool routine;  /* custody made it and always meant to remove it, so it is no leak */
    bool hopeless; /* it is unknown, and no retry could change that */
};

/* Start from {0}. Items stay where they are as the list grows. */
struct things {
    struct thing **items;
    size_t count;
    struct hash_index index; /* by kind and id, which therefore never change */
};

void things_free(struct things *things);

/* Adds a thing with copies of these strings, and returns it for the rest to be filled in. */
struct thing *things_add(struct things *things, enum thing_state state, const char *kind,
                         const char *id, const char *name);
struct thing *things_add_copy(struct things *things, const struct thing *thing);

/* Gives a copy of `evidence`, which may be NULL, to a thing that has none. */
void thing_set_evidence(struct thing *thing, const struct evidence *evidence);

/* The first thing with this kind and id, or NULL. */
struct thing *things_find(const struct things *things, const char *kind, const char *id);

/* Whether it stands in the way of a verified release. */
bool thing_is_left(const struct thing *thing);

const char *thing_state_name(enum thing_state state);

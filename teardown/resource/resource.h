/* One concrete resource that a release had to deal with: an item of the receipt's `resources`. */
#pragma once

#include "helper/base/hash_index.h"
#include "helper/process/evidence.h"

enum resource_state {
    RESOURCE_REMAINING, /* it is there, and it is the run's */
    RESOURCE_REMOVED,   /* it was there, and a later look did not find it */
    RESOURCE_UNKNOWN,   /* it could not be checked, or its owner is unclear */
    RESOURCE_KEPT,      /* it is there, and it is not to be removed */
};

/* All the strings are owned, and all but `kind` may be NULL. */
struct resource {
    char *kind; /* "process", "container", "network", "volume", "directory", ... */
    char *id;
    char *name;
    char *generation; /* tells it from a later resource with the same id, such as a start time */
    char *detail;     /* why it remains, or is unknown */
    char *remedy;     /* a shell command */
    struct evidence *evidence; /* for a process */
    char *image;               /* for a container */
    char *status;              /* the engine's word for a container's state, such as "exited" */
    enum resource_state state;
    bool routine;   /* custody made it and always meant to remove it, so it is no leak */
    bool permanent; /* it is unknown, and no retry could change that */
};

/* Start from {0}. Items stay where they are as the list grows. */
struct resources {
    struct resource **items;
    size_t count;
    struct hash_index index; /* by kind and id, which therefore never change */
};

void resources_free(struct resources *resources);

/* Adds a resource with copies of these strings, and returns it for the rest to be filled in. */
struct resource *resources_add(struct resources *resources, enum resource_state state,
                               const char *kind, const char *id, const char *name);
struct resource *resources_add_copy(struct resources *resources, const struct resource *resource);

/* Gives a copy of `evidence`, which may be NULL, to a resource that has none. */
void resource_set_evidence(struct resource *resource, const struct evidence *evidence);

/* The first resource with this kind and id, or NULL. */
struct resource *resources_find(const struct resources *resources, const char *kind,
                                const char *id);

/* Whether it stands in the way of a verified release. */
bool resource_is_left(const struct resource *resource);

const char *resource_state_name(enum resource_state state);

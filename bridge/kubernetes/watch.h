/* Following the changes to objects, across lost connections and restarts of the API server. */
#pragma once

#include "bridge/kubernetes/client.h"

enum kube_event {
    KUBE_PRESENT, /* it was there, was added or was changed */
    KUBE_DELETED, /* with its last state */
    KUBE_ABSENT,  /* with no object: a listing found none, so a deletion may have been missed */
};

struct kube_watch {
    const char *path;    /* of a collection, with a query: ".../pods?fieldSelector=..." */
    const char *version; /* the resourceVersion to go on from; NULL begins with a listing */
    usec_t deadline;
    /* Returns 0 to go on. Anything else ends the watch, and is its result. */
    int (*each)(void *context, enum kube_event event, const struct json *object);
    void *context;
};

/* Returns what `each` did, -EINTR, a refusal as from kube_perform(), or -ETIMEDOUT at the deadline.
 * If the server could not be reached by then, the code is EHOSTUNREACH. */
int kube_watch(struct kube *kube, const struct kube_watch *watch, struct error *error);

/* Calls `each` with KUBE_PRESENT for every object. Uses no `version` or `deadline`. */
int kube_list(struct kube *kube, const struct kube_watch *listing, struct error *error);

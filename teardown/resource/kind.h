/* A kind of resource: the one table through which release and sweep reach anything a run owns.
 *
 * A holding is the journal's records with the same "own" (the kind's name) and "key". The release
 * looks, writes down what was found, removes it, and looks again, for a few rounds. Only it turns
 * a resource into `removed`, and only after a look that succeeded. */
#pragma once

#include "helper/base/error.h"
#include "teardown/journal/record.h"
#include "teardown/resource/resource.h"

struct journal;
struct private_namespaces;
struct tree;

struct holding {
    const char *kind;
    const char *key;
    const struct record **records; /* oldest first */
    size_t count;
};

/* The newest value of a field among the holding's records, or NULL. */
const char *holding_get(const struct holding *holding, const char *name);

enum release_occasion {
    RELEASE_LIVE,  /* by the run's own keeper or front */
    RELEASE_INNER, /* by the run that this one ran inside, moments after ending it */
    RELEASE_SWEEP, /* by `custody sweep`, perhaps days later */
};

struct release_context {
    struct journal *journal;
    const char *run;
    enum release_occasion occasion;
    bool force;           /* remove what matches even where it cannot be shown to be the run's */
    bool dry_run;         /* look, and change nothing */
    bool never_started;   /* the command was never executed, so it created nothing */
    bool exited_clean;    /* a helper said by its exit code that it tore everything down */
    bool nothing_came_up; /* and before that it had answered the handshake with an error */
    bool contained;       /* this release or an outer run's has shown that no process is left */
    struct tree *tree;    /* the run's processes, for RELEASE_LIVE */
    const struct private_namespaces *namespaces; /* of --private, while the keeper holds them */
    struct secrets *secrets;
    struct buf *output; /* what the user's own steps printed, masked */
    /* Is called once those steps are over, and before the run's folders go. May be NULL. */
    void (*before_directories)(void *caller);
    void *caller;
};

enum look {
    LOOK_DONE,     /* what is not among the findings is not there */
    LOOK_ATTESTED, /* the same, but only on a service's word, or by a scan that could miss resources
                    */
    LOOK_FAILED,   /* the findings hold a RESOURCE_UNKNOWN that says why */
    LOOK_PARTIAL,  /* it failed too, but what it did find is to be removed */
    LOOK_CLAIMED,  /* there is nothing to look with, and the helper's exit code is taken instead */
};

struct resource_kind {
    const char *name;
    bool outside; /* it lies outside the process tree, so the verdict is by removal */
    bool once;    /* once done it stays done, even if the run's processes may still be about */

    /* Returns the state for the other operations. Both arguments outlive it. Cannot fail. */
    void *(*open)(const struct holding *holding, const struct release_context *context);

    /* Adds all that is there now to `found`: RESOURCE_REMAINING to have it removed, RESOURCE_KEPT,
     * or RESOURCE_UNKNOWN with a detail; RESOURCE_REMOVED only to pass on another release's result.
     * `known` is what earlier looks, in this process or another, found to be the run's; each must
     * be looked for again by its id. */
    enum look (*look)(void *self, const struct resources *known, struct resources *found);

    /* Tries to remove them all, within a deadline, and notes a failure in the resource's detail.
     * NULL for a kind whose look hands the whole job to another release. */
    void (*remove)(void *self, struct resource *const *resources, size_t count);

    /* The shell command that removes or finds a resource that is left, to be freed. NULL, or a NULL
     * result, stands for the sweep command that retries this run. */
    char *(*remedy)(void *self, const struct resource *resource);

    void (*close)(void *self);
};

/* The shell command that retries this run, to be freed: `custody sweep [--force] RUN`. */
char *release_sweep_command(const struct release_context *context, bool force);

/* The same for any command that takes a run: `custody VERB RUN`. */
char *release_command(const struct release_context *context, const char *verb);

/* What a release found, and the verdict that follows from it. Makes no system call. */
#pragma once

#include "helper/base/texts.h"
#include "teardown/resource/resource.h"

/* Start from {0}. */
struct outcome {
    struct resources resources;
    size_t unlisted_processes; /* ended, but past the length of the list */
    struct texts scope;
    char *docker_engine;  /* the address that the Docker scopes are about, or NULL */
    bool looked_outside;  /* something beyond the process tree was looked for */
    bool removed_outside; /* and some of it was left behind, and had to be removed */
    bool claimed;         /* a helper's word was taken where there was nothing to look with */
    bool attested;        /* a service's word, or a scan that could miss something, was */

    /* Filled in by verdict_decide(). */
    bool verified;
    const char *by;
    char *reason;
    bool retry_could_help;
};

#define AUTO_OUTCOME __attribute__((cleanup(outcome_free))) struct outcome

void outcome_free(struct outcome *outcome);

void verdict_decide(struct outcome *outcome, bool exited_clean, bool require_proof);

/* How many resources of `kind` (NULL for any) the command left behind and custody removed. */
size_t outcome_leaks(const struct outcome *outcome, const char *kind);

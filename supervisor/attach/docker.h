/* --docker. The relay is a second child of the front, outside the run's tree, so that it serves the
 * command's own teardown whichever of front and keeper has died, and a fault in it stops neither.
 * With selectors alone there is no relay. */
#pragma once

#include "supervisor/run/run.h"

#define RELAY_SOCKET_NAME "/docker.sock"

struct docker_watching {
    bool is_open;
    int control[2]; /* custody's end, and the watcher's */
    int wake;       /* for docker_watch_demand(); -1 where nothing is watched */
};

struct relaying {
    char *path; /* of the socket; NULL without --docker */
    int listener;
    int control[2]; /* custody's end, and the relay's */
    char *engine;   /* the address that is redirected to the relay, or NULL */
    char *buildx;   /* the run's own BUILDX_CONFIG, or NULL */
    int offered[2]; /* the engine's socket and the relay's, for an outer run's redirect to find */
    int traps[2];   /* where commands send their traps, and where those are received */
    struct docker_watching watching;
};

extern const struct attachment docker_attachment;

static inline struct relaying *relaying_of(const struct run *run)
{
    return attachment_state(run, &docker_attachment);
}

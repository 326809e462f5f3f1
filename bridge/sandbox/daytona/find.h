/* Finding a sandbox at Daytona, and showing that there is none. */
#pragma once

#include "bridge/sandbox/daytona/client.h"

/* What the service last said of a sandbox. Start from {0}. */
struct daytona_sighting {
    char state[64];
    char reason[400];      /* for an error; masked */
    bool is_wanted_up;     /* whatever its state, the service is to start it */
    bool is_past_deleting; /* a delete was taken, and failed */
    bool has_lifespan;     /* it will be destroyed at a set time, whatever its state */
};

bool daytona_is(const struct daytona_sighting *seen, const char *state);

/* Takes the service's description of the sandbox in, and records its id if that is news. */
int daytona_sight(struct service *service, struct sandbox *sandbox, const struct json *description,
                  struct daytona_sighting *seen, struct error *error);

/* SANDBOX_THERE in any state but `destroyed`. It waits a while for a create that has no outcome. */
enum sandbox_presence daytona_find(struct service *service, struct sandbox *sandbox,
                                   struct daytona_sighting *seen, struct error *why);

int daytona_list(struct sandbox *probe, struct sandboxes *found, struct error *error);

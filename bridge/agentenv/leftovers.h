/* All on this machine that belongs to some local sandbox of agentenv's, whoever made it. */
#pragma once

#include "helper/base/error.h"

struct agentenv_leftover {
    const char *kind; /* "container", "network", "volume", "image" or "folder" */
    const char *name;
    const char *sandbox;
    const char *run;    /* the one whose relay labelled it, or NULL */
    const char *remedy; /* the shell command that would remove it */
};

typedef void agentenv_visit(const struct agentenv_leftover *leftover, void *context);

/* After a failure, some may not have been visited. A machine with no engine has none in Docker. */
int agentenv_each_leftover(agentenv_visit *visit, void *context, struct error *error);

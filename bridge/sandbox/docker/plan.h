/* What follows for a sandbox's container from its image and from the settings. */
#pragma once

#include "bridge/sandbox/docker/client.h"
#include "bridge/sandbox/json_patch.h"

#define WORKSPACE "/workspace"
#define USER_HOME "/home/custody"
#define ROOT_HOME "/root"

struct docker_plan {
    char *user;            /* whom commands run as; NULL for root */
    char *directory;       /* where they start */
    char *home;            /* their HOME; NULL if it is to come from /etc/passwd */
    bool has_own_home;     /* the image cannot be expected to have one that will do */
    bool has_inside;       /* custody runs in it */
    bool can_change_users; /* root in it can become any user, just as the engine would make one */
    bool is_read_only;
    bool mounts_program; /* custody-static is mounted from this machine, and nothing is uploaded */
};

#define AUTO_DOCKER_PLAN __attribute__((cleanup(docker_plan_free))) struct docker_plan

void docker_plan_free(struct docker_plan *plan);

/* Pulls the image if it is missing. */
int docker_plan_make(struct docker_client *client, struct sandbox *sandbox,
                     struct docker_plan *plan, struct error *error);

/* A shared container keeps the plan that it was made with, so that is in the handle. */
void docker_plan_store(const struct docker_plan *plan, struct sandbox *sandbox);
void docker_plan_recall(const struct sandbox *sandbox, struct docker_plan *plan);

/* Adds those that are made, open to all, if the image lacks them. */
void docker_plan_folders(const struct docker_plan *plan, struct texts *folders);

/* The user that the options ask for, to be freed; or NULL. */
char *docker_plan_asked_user(const struct sandbox_settings *settings);

bool docker_plan_is_root(const char *user);

/* How --set names the parts of a create request. */
extern const struct json_names engine_names;

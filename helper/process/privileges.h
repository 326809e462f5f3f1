/* The privileges that a command gives up just before it is executed. custody keeps its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "helper/base/error.h"

/* Start from {0}. */
struct privileges {
    bool changes_user;
    uid_t user;
    gid_t group;
    gid_t *groups; /* supplementary */
    size_t group_count;
    char *name; /* these two are NULL for a user who is only a number */
    char *home;
    uint64_t dropped; /* a bit for each capability */
    bool no_new_privileges;
};

/* `choice` is USER or USER:GROUP, by name or number. Without a group, the user's own apply. */
int privileges_choose_user(struct privileges *privileges, const char *choice, struct error *error);

/* `list` is names such as net_raw or CAP_NET_RAW, with commas; "all" or empty for all. */
int privileges_choose_drops(struct privileges *privileges, const char *list, struct error *error);

void privileges_free(struct privileges *privileges);

bool privileges_any(const struct privileges *privileges);

/* Gives them up, for good. After a failure the process must not go on. */
int privileges_apply(const struct privileges *privileges, struct error *error);

/* 1 if this process has the capability (a CAP_ number) in effect, 0 if not, or a negative errno. */
int privileges_have(int capability, struct error *error);

/* What a person can do about capabilities that this process lacks. */
const char *privileges_remedy(void);

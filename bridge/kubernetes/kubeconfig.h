/* Kubeconfig files, merged as kubectl merges them: the first to define a name wins. */
#pragma once

#include "helper/base/texts.h"
#include "helper/base/yaml.h"

#define KUBECONFIG_MAX_FILES 256

/* Start from {0}. */
struct kubeconfig {
    struct texts paths; /* absolute, and only of those that exist */
    struct yaml *documents[KUBECONFIG_MAX_FILES];
};

#define AUTO_KUBECONFIG __attribute__((cleanup(kubeconfig_free))) struct kubeconfig

/* A map in one of the files. One that is missing has no members. */
struct kubeconfig_entry {
    const char *path;
    const struct yaml *map;
};

/* `files` has colons between; NULL stands for KUBECONFIG, or else ~/.kube/config. */
int kubeconfig_read(struct kubeconfig *config, const char *files, struct error *error);
void kubeconfig_free(struct kubeconfig *config);

const char *kubeconfig_current_context(const struct kubeconfig *config);

/* `kind` is "context", "cluster" or "user". */
int kubeconfig_find(const struct kubeconfig *config, const char *kind, const char *name,
                    struct kubeconfig_entry *entry, struct error *error);

/* The member's text; NULL if it is missing or empty. */
const char *kubeconfig_text(const struct yaml *map, const char *key);

/* The member as a path from its file's folder, to be freed; or NULL. */
char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *key);

/* Replaces `*pem` with what KEY-data holds, or else the file that KEY names, if there is either. */
int kubeconfig_pem(const struct kubeconfig_entry *entry, const char *key, char **pem,
                   struct error *error);

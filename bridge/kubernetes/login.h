/* Which cluster to ask, and the credentials for it. */
#pragma once

#include "bridge/kubernetes/client.h"
#include "bridge/kubernetes/kubeconfig.h"

struct kube_login {
    struct kubeconfig config;
    struct kubeconfig_entry cluster;
    struct kubeconfig_entry user;
    struct http_tls tls;
    char *token;
    char *token_file;
    bool uses_plugin;
    usec_t expiry; /* of what the plugin gave; 0 before it has run */
};

/* Fills in the client's login, names and address. */
int kube_login_find(struct kube *kube, const struct kube_choice *choice, struct error *error);

/* Reads the token's file again, or runs the plugin if that is due, and sets the headers. */
int kube_login_refresh(struct kube *kube, struct error *error);

void kube_login_free(struct kube_login *login);

/* Requests to a Kubernetes API server, which is found as kubectl finds it. */
#pragma once

#include <sys/types.h>

#include "bridge/http/service.h"

/* A busy API server asks for waits of up to 32 seconds. */
#define KUBE_BUSY_TIMEOUT (120 * SECOND)

/* What is NULL was not given. */
struct kube_choice {
    const char *files; /* in place of KUBECONFIG: what an earlier client had as its `files` */
    const char *context;
    const char *namespace;
};

/* Start from KUBE_CLOSED, and perhaps set the service's `secrets` and `interrupt`. It must stay
 * where it is once open. A fork may go on using it, and makes connections of its own. */
struct kube {
    struct service service; /* its `url` is the server's address */
    /* These three hold no secret, and find the same cluster again from any process. */
    char *files;   /* absolute paths with colons between; empty for a pod's service account */
    char *context; /* empty for a pod's service account */
    char *namespace;
    char *authority; /* a hash of the certificate that vouches for the server; empty if none does */
    struct kube_login *login;
    pid_t pool_owner;
};

#define KUBE_CLOSED ((struct kube){.service = SERVICE_CLOSED})
#define AUTO_KUBE __attribute__((cleanup(kube_close))) struct kube

/* Only reads files. A credential plugin runs when a request first needs it. */
int kube_open(struct kube *kube, const struct kube_choice *choice, struct error *error);
void kube_close(struct kube *kube);

/* "/api/v1/namespaces/NAMESPACE/" and the rest, to be freed. */
char *kube_path(const struct kube *kube, const char *format, ...) PRINTF_LIKE(2, 3);

/* As service_perform(), with credentials that are fresh. A PATCH is a JSON merge patch. The code of
 * a refusal is ENOENT (404), EEXIST (409), EINVAL (400, 422), ESTALE (410), EDQUOT (a quota),
 * EACCES (401, or a missing permission, which the message names), EPERM (another 403) or EIO. */
int kube_perform(struct kube *kube, struct service_call *call, struct error *error);

/* For a request that is made another way: brings the service's headers and certificates up to date,
 * and gives the `result` of a call the code and the advice that kube_perform() would. */
int kube_prepare(struct kube *kube, struct error *error);
int kube_explain(const struct service_call *call, int result, struct error *error);

/* After a 401: whether other credentials may be had. */
bool kube_forget_credentials(struct kube *kube);

/* Adds the tokens in the kubeconfig files, so that they can be masked. */
void kube_find_secrets(struct texts *values);

/* Reaching a sandbox's pod, and reading its status.
 *
 * The handle has where the pod is (files, context, namespace, server, authority), which one it is
 * (nonce, then id), the last resourceVersion that was kept (version), and its ttl in seconds. */
#pragma once

#include "bridge/kubernetes/exec.h"
#include "bridge/kubernetes/watch.h"
#include "bridge/sandbox/backend.h"

#define POD_CONTAINER "sandbox"
#define POD_FOLDER "/.custody"
#define POD_NONCE_LABEL "custody-nonce"

/* A sandbox's `state`, in the process that creates it and in that one's forks. */
struct pod_state {
    struct kube kube;
    struct kube_stream stream; /* under the link */
};

/* Opens the cluster that the settings choose, and puts it in the handle. */
int pod_choose_cluster(struct kube *kube, struct sandbox *sandbox, struct error *error);
void pod_note_cluster(struct sandbox *sandbox, const struct kube *kube);

/* The creator's client; or else `own`, opened from the handle. NULL if that fails. */
struct kube *pod_client(const struct sandbox *sandbox, struct kube *own, struct error *error);

/* Whether this is the server that the pod was made at. At another, a 404 says nothing. */
bool pod_is_in_cluster(const struct sandbox *sandbox, const struct kube *kube);

/* By its uid; or, until that is known, by the random label that was written down before it. */
bool pod_is_ours(const struct sandbox *sandbox, const struct json *pod);

/* Puts its node and resourceVersion in the handle. */
void pod_note_state(struct sandbox *sandbox, const struct json *pod);

/* Puts those and its uid in the handle, and writes that down. */
int pod_adopt(struct sandbox *sandbox, const struct json *pod, struct error *error);

/* Asks for it, and adopts it if that is still to do. Fails with -ENOENT if it is not there. */
int pod_find(struct kube *kube, struct sandbox *sandbox, struct error *error);

/* kube_watch() for this pod, from the handle's version. Fills in `path` and `version`. */
int pod_watch(struct kube *kube, const struct sandbox *sandbox, struct kube_watch watch,
              struct error *error);

/* The text at a path with dots between its names, or NULL. */
const char *pod_text(const struct json *object, const char *path);

/* These give NULL if there is none. */
const struct json *pod_condition(const struct json *pod, const char *type);
const struct json *pod_container_state(const struct json *pod);

/* Whether its node has reported that none of its containers runs, or ever will again. */
bool pod_has_ended(const struct json *pod);

/* Adds why it has ended or is about to, or nothing if it shows no sign of that. */
void pod_describe_end(const struct json *pod, struct buf *out);

#include "bridge/sandbox/kubernetes/remains.h"

#include <errno.h>
#include <time.h>

#include "bridge/sandbox/cloud/cloud.h"
#include "bridge/sandbox/kubernetes/enter.h"
#include "helper/base/json_writer.h"
#include "helper/base/quote.h"
#include "helper/base/units.h"

#define DELETE_TIMEOUT (30 * SECOND)
#define HISTORY_TIMEOUT (3 * SECOND)
#define CONFLICT_ATTEMPTS 5

/* The API server gives a request up after a minute. */
#define CREATE_SECONDS 90

enum sighting {
    NOTHING,
    FOUND,
    DELETED
};

static void note(struct sandbox *sandbox, const char *name, const char *value)
{
    sandbox_set(sandbox, name, value);
    sandbox->record(sandbox, &(struct error){0});
}

static int take_event(void *context, enum kube_event event, const struct json *pod)
{
    struct sandbox *sandbox = context;
    if (!sandbox_get(sandbox, "id")) {
        bool is_found = event != KUBE_ABSENT && pod_is_ours(sandbox, pod);
        return is_found && pod_adopt(sandbox, pod, &(struct error){0}) == 0 ? FOUND : NOTHING;
    }
    if (event == KUBE_ABSENT || !pod_is_ours(sandbox, pod))
        return DELETED;
    sandbox_set(sandbox, "node", pod_text(pod, "spec.nodeName"));
    if (pod_has_ended(pod) || (event == KUBE_DELETED && !sandbox_get(sandbox, "node")))
        sandbox_set(sandbox, "ended", "yes");
    if (event == KUBE_PRESENT)
        return NOTHING;
    note(sandbox, "deleted", "yes");
    return DELETED;
}

static int follow(struct kube *kube, struct sandbox *sandbox, usec_t timeout, struct error *error)
{
    struct kube_watch watch = {
        .deadline = clock_after(timeout), .each = take_event, .context = sandbox};
    return pod_watch(kube, sandbox, watch, error);
}

/* A grace of 0 would remove the object without waiting for the node. The server uses that for a pod
 * that has no node, even one that gets a node meanwhile, unless the request names its version. */
static int send_delete(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    AUTO_BUF body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_integer(&writer, "gracePeriodSeconds", 1);
    json_begin_object(&writer, "preconditions");
    json_put_text(&writer, "uid", sandbox_get(sandbox, "id"));
    if (!sandbox_get(sandbox, "node"))
        json_put_text(&writer, "resourceVersion", sandbox_get(sandbox, "version"));
    json_end_object(&writer);
    json_end_object(&writer);
    AUTO_FREE char *path = kube_path(kube, "pods/%s", sandbox->name);
    AUTO_SERVICE_CALL call = {.method = "DELETE", .path = path, .body = body.data};
    int result = kube_perform(kube, &call, error);
    if (result < 0 || !pod_is_ours(sandbox, call.json))
        return result;
    take_event(sandbox, KUBE_PRESENT, call.json);
    /* An older version may be too old to watch from. But a pod with no grace has gone already. */
    int64_t grace = 0;
    json_integer(json_get(json_get(call.json, "metadata"), "deletionGracePeriodSeconds"), &grace);
    if (grace > 0)
        pod_note_state(sandbox, call.json);
    return 0;
}

/* Fails with -ENOENT if it is not there. */
static int delete_pod(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    int result = sandbox_get(sandbox, "id") ? send_delete(kube, sandbox, error) : -EEXIST;
    for (int attempt = 0; attempt < CONFLICT_ATTEMPTS && result == -EEXIST; attempt++) {
        result = pod_find(kube, sandbox, error);
        if (result == 0)
            result = send_delete(kube, sandbox, error);
    }
    return result;
}

static int await_deletion(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    int result = follow(kube, sandbox, DELETE_TIMEOUT, error);
    if (!sandbox_get(sandbox, "deleted"))
        note(sandbox, "overdue", result == -ETIMEDOUT ? "yes" : NULL);
    if (result != -ETIMEDOUT)
        return result < 0 ? result : 0;
    return error_set(error, EBUSY, "the pod was deleted, and is still there after %lld s%s",
                     (long long)(DELETE_TIMEOUT / SECOND),
                     sandbox_get(sandbox, "ended") ? " (it has ended; see its finalizers)" : "");
}

static bool is_settled(const struct sandbox *sandbox)
{
    return sandbox_get(sandbox, "id")
               ? sandbox_get(sandbox, "deleted") && sandbox_get(sandbox, "ended")
               : !sandbox_get(sandbox, "creating");
}

int pod_destroy(struct sandbox *sandbox, struct error *error)
{
    if (pod_leave(sandbox))
        note(sandbox, "exited", "yes");
    if (is_settled(sandbox))
        return 0;
    AUTO_KUBE own = KUBE_CLOSED;
    struct kube *kube = pod_client(sandbox, &own, error);
    if (!kube)
        return -EIO;
    int result = delete_pod(kube, sandbox, error);
    if (result == -ENOENT)
        return 0;
    return result < 0 ? result : await_deletion(kube, sandbox, error);
}

static bool have_passed(const char *since, int64_t seconds)
{
    int64_t start;
    return since && parse_number(since, 0, INT64_MAX, &start) && time(NULL) - start > seconds;
}

static enum sandbox_presence judge_unanswered(const struct sandbox *sandbox, struct error *why)
{
    if (have_passed(sandbox_get(sandbox, "creating"), CREATE_SECONDS)) {
        error_set(why, 0, "its create was never answered, and no pod has come of it");
        return SANDBOX_SAID_GONE;
    }
    error_set(
        why, EINPROGRESS,
        "a create was sent and never answered, so the pod may yet appear (sweep again in %d s)",
        CREATE_SECONDS);
    return SANDBOX_UNKNOWN;
}

/* For a pod whose object has gone with no report from its node, as after a forced delete. */
static enum sandbox_presence judge_unseen(struct sandbox *sandbox, struct error *why)
{
    const char *ttl = sandbox_get(sandbox, "ttl");
    int64_t seconds = CLOUD_DEFAULT_TTL / SECOND;
    if (ttl)
        parse_number(ttl, 0, INT64_MAX, &seconds);
    if (sandbox_get(sandbox, "exited")) {
        error_set(why, 0, "the pod was deleted, and its node said that custody in it had exited");
        return SANDBOX_SAID_GONE;
    }
    if (have_passed(sandbox_get(sandbox, "missing_since"), seconds)) {
        error_set(why, 0, "the pod was deleted, and its time to live has passed since");
        return SANDBOX_SAID_GONE;
    }
    if (!sandbox_get(sandbox, "missing_since"))
        note(sandbox, "missing_since", number_text(time(NULL)).text);
    error_set(why, ESRCH,
              "the pod is no longer listed, but its node was not seen to end its processes, as "
              "after a forced delete (they end by themselves within %lld s; sweep again then)",
              (long long)seconds);
    return SANDBOX_UNKNOWN;
}

/* The server keeps recent changes, so a deletion that nobody watched can often still be seen. */
static enum sandbox_presence judge_missing(struct kube *kube, struct sandbox *sandbox,
                                           struct error *why)
{
    if (!pod_is_in_cluster(sandbox, kube)) {
        error_set(why, EXDEV,
                  "the pod was made at %s, and the kubeconfig now leads to another cluster (set "
                  "KUBECONFIG to a file for the first one)",
                  sandbox_get(sandbox, "server"));
        return SANDBOX_UNKNOWN;
    }
    if (!sandbox_get(sandbox, "ended") && !sandbox_get(sandbox, "deleted") &&
        follow(kube, sandbox, HISTORY_TIMEOUT, why) == FOUND)
        return SANDBOX_THERE;
    *why = (struct error){0};
    if (!sandbox_get(sandbox, "id"))
        return judge_unanswered(sandbox, why);
    return sandbox_get(sandbox, "ended") ? SANDBOX_GONE : judge_unseen(sandbox, why);
}

static enum sandbox_presence judge_present(const struct sandbox *sandbox, struct error *why)
{
    const char *node = sandbox_get(sandbox, "node");
    if (!sandbox_get(sandbox, "overdue") || sandbox_get(sandbox, "ended") || !node) {
        error_set(why, EBUSY, "the pod is still there");
        return SANDBOX_THERE;
    }
    error_set(why, EHOSTUNREACH,
              "the pod was deleted, but the node %s has not reported that it ended, and may be "
              "unreachable (sweep again once it is back)",
              node);
    return SANDBOX_UNKNOWN;
}

enum sandbox_presence pod_look(struct sandbox *sandbox, struct error *why)
{
    if (is_settled(sandbox))
        return SANDBOX_GONE;
    AUTO_KUBE own = KUBE_CLOSED;
    struct kube *kube = pod_client(sandbox, &own, why);
    int result = kube ? pod_find(kube, sandbox, why) : -EIO;
    if (result == -ENOENT)
        return judge_missing(kube, sandbox, why);
    return result < 0 ? SANDBOX_UNKNOWN : judge_present(sandbox, why);
}

char *pod_remedy(const struct sandbox *sandbox)
{
    const char *const options[] = {"context", "namespace"};
    const char *files = sandbox_get(sandbox, "files");
    struct buf command = {0};
    if (files && *files) {
        buf_add_text(&command, "KUBECONFIG=");
        quote_shell(&command, files);
        buf_add_byte(&command, ' ');
    }
    buf_format(&command, "kubectl delete pod %s", sandbox->name);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *value = sandbox_get(sandbox, options[i]);
        if (!value || !*value)
            continue;
        buf_format(&command, " --%s ", options[i]);
        quote_shell(&command, value);
    }
    return buf_take(&command);
}

struct listing {
    const struct kube *kube;
    const struct sandbox *probe;
    struct sandboxes *found;
};

static int take_listed(void *context, enum kube_event event, const struct json *pod)
{
    (void)event;
    const struct listing *listing = context;
    const char *name = pod_text(pod, "metadata.name");
    if (!text_equal(name, pod_text(pod, "metadata.labels." CLOUD_NAME_TAG)))
        return 0;
    struct sandbox *sandbox = sandboxes_add(listing->found, listing->probe, name, SANDBOX_OWN);
    if (!sandbox)
        return 0;
    pod_note_cluster(sandbox, listing->kube);
    pod_adopt(sandbox, pod, &(struct error){0});
    return 0;
}

int pod_list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    AUTO_KUBE kube = KUBE_CLOSED;
    if (pod_choose_cluster(&kube, probe, error) < 0)
        return -EIO;
    AUTO_FREE char *path = kube_path(&kube, "pods?labelSelector=" CLOUD_NAME_TAG);
    struct listing listing = {&kube, probe, found};
    return kube_list(&kube, &(struct kube_watch){path, .each = take_listed, .context = &listing},
                     error);
}

#include "bridge/sandbox/kubernetes/pod.h"

#include <errno.h>

void pod_note_cluster(struct sandbox *sandbox, const struct kube *kube)
{
    sandbox_set(sandbox, "files", kube->files);
    sandbox_set(sandbox, "context", kube->context);
    sandbox_set(sandbox, "namespace", kube->namespace);
    sandbox_set(sandbox, "server", kube->service.url);
    sandbox_set(sandbox, "authority", kube->authority);
}

static int open_client(struct kube *kube, const struct sandbox *sandbox,
                       const struct kube_choice *choice, struct error *error)
{
    *kube = KUBE_CLOSED;
    kube->service.secrets = sandbox->secrets;
    return kube_open(kube, choice, error);
}

int pod_choose_cluster(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    struct kube_choice choice = {.context = sandbox->settings->context,
                                 .namespace = sandbox->settings->namespace};
    int result = open_client(kube, sandbox, &choice, error);
    if (result == 0)
        pod_note_cluster(sandbox, kube);
    return result;
}

bool pod_is_in_cluster(const struct sandbox *sandbox, const struct kube *kube)
{
    const char *authority = sandbox_get(sandbox, "authority");
    return text_equal(kube->service.url, sandbox_get(sandbox, "server")) &&
           text_equal(kube->authority, authority ? authority : "");
}

struct kube *pod_client(const struct sandbox *sandbox, struct kube *own, struct error *error)
{
    struct pod_state *state = sandbox->state;
    if (state)
        return &state->kube;
    struct kube_choice choice = {.files = sandbox_get(sandbox, "files"),
                                 .context = sandbox_get(sandbox, "context"),
                                 .namespace = sandbox_get(sandbox, "namespace")};
    if (open_client(own, sandbox, &choice, error) == 0 && pod_is_in_cluster(sandbox, own))
        return own;
    /* The files may have gone or changed, and today's may lead to the same cluster. */
    const struct kube_choice others[] = {{.context = choice.context, .namespace = choice.namespace},
                                         {.namespace = choice.namespace}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        kube_close(own);
        if (open_client(own, sandbox, &others[i], &(struct error){0}) == 0 &&
            pod_is_in_cluster(sandbox, own))
            return own;
    }
    kube_close(own);
    if (open_client(own, sandbox, &choice, error) == 0)
        return own;
    error_set(error, error->code, "%s (set KUBECONFIG to a file for %s)", error->text,
              sandbox_get(sandbox, "server"));
    return NULL;
}

const char *pod_text(const struct json *object, const char *path)
{
    AUTO_TEXTS names = {0};
    texts_split(&names, path, ".");
    for (size_t i = 0; i < names.count; i++)
        object = json_get(object, names.items[i]);
    return json_text(object);
}

bool pod_is_ours(const struct sandbox *sandbox, const struct json *pod)
{
    const char *id = sandbox_get(sandbox, "id");
    const char *mark = pod_text(pod, id ? "metadata.uid" : "metadata.labels." POD_NONCE_LABEL);
    return mark && text_equal(mark, id ? id : sandbox_get(sandbox, "nonce"));
}

void pod_note_state(struct sandbox *sandbox, const struct json *pod)
{
    sandbox_set(sandbox, "node", pod_text(pod, "spec.nodeName"));
    sandbox_set(sandbox, "version", pod_text(pod, "metadata.resourceVersion"));
}

int pod_adopt(struct sandbox *sandbox, const struct json *pod, struct error *error)
{
    if (!pod_text(pod, "metadata.uid"))
        return error_set(error, EPROTO, "Kubernetes gave the pod %s no uid", sandbox->name);
    sandbox_set(sandbox, "id", pod_text(pod, "metadata.uid"));
    pod_note_state(sandbox, pod);
    sandbox_set(sandbox, "creating", NULL);
    return sandbox->record(sandbox, error);
}

int pod_find(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *path = kube_path(kube, "pods/%s", sandbox->name);
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path};
    int result = kube_perform(kube, &call, error);
    if (result < 0)
        return result;
    if (!pod_text(call.json, "metadata.uid"))
        return service_nonsense(&kube->service, &call, "a pod", error);
    if (!pod_is_ours(sandbox, call.json))
        return error_set(error, ENOENT, "the pod %s is not the one that custody made",
                         sandbox->name);
    if (!sandbox_get(sandbox, "id"))
        pod_adopt(sandbox, call.json, &(struct error){0});
    pod_note_state(sandbox, call.json);
    return 0;
}

int pod_watch(struct kube *kube, const struct sandbox *sandbox, struct kube_watch watch,
              struct error *error)
{
    AUTO_FREE char *path = kube_path(kube, "pods?fieldSelector=metadata.name%%3D%s", sandbox->name);
    AUTO_FREE char *version = text_copy(sandbox_get(sandbox, "version"));
    watch.path = path;
    watch.version = version;
    return kube_watch(kube, &watch, error);
}

static const struct json *find_in_status(const struct json *pod, const char *list, const char *key,
                                         const char *value)
{
    const struct json *item = json_first(json_get(json_get(pod, "status"), list));
    while (item && !text_equal(pod_text(item, key), value))
        item = item->next;
    return item;
}

const struct json *pod_condition(const struct json *pod, const char *type)
{
    return find_in_status(pod, "conditions", "type", type);
}

const struct json *pod_container_state(const struct json *pod)
{
    return json_get(find_in_status(pod, "containerStatuses", "name", POD_CONTAINER), "state");
}

static bool has_running(const struct json *pod, const char *list)
{
    const struct json *item = json_first(json_get(json_get(pod, "status"), list));
    while (item && !json_get(json_get(item, "state"), "running"))
        item = item->next;
    return item;
}

/* The control plane also fails the pods of a node that it has lost, without having seen them. */
bool pod_has_ended(const struct json *pod)
{
    const char *phase = pod_text(pod, "status.phase");
    const char *cause = pod_text(pod_condition(pod, "DisruptionTarget"), "reason");
    bool was_seen =
        json_get(pod_container_state(pod), "terminated") || !text_equal(cause, "DeletionByPodGC");
    return (text_equal(phase, "Succeeded") || text_equal(phase, "Failed")) && was_seen &&
           !has_running(pod, "containerStatuses") && !has_running(pod, "initContainerStatuses");
}

static void add_reason(struct buf *out, const char *what, const struct json *cause)
{
    const char *parts[] = {pod_text(cause, "reason"), pod_text(cause, "message")};
    buf_add_text(out, what);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        AUTO_FREE char *part = text_trimmed(parts[i] ? parts[i] : "", " \n");
        if (*part)
            buf_format(out, ": %s", part);
    }
}

void pod_describe_end(const struct json *pod, struct buf *out)
{
    const struct json *disruption = pod_condition(pod, "DisruptionTarget");
    const struct json *terminated = json_get(pod_container_state(pod), "terminated");
    if (text_equal(pod_text(disruption, "status"), "True"))
        add_reason(out, "was evicted", disruption);
    else if (pod_text(pod, "status.reason"))
        add_reason(out, "was ended by its node", json_get(pod, "status"));
    else if (pod_text(pod, "metadata.deletionTimestamp"))
        buf_add_text(out, "was deleted");
    else if (terminated || pod_has_ended(pod))
        add_reason(out, "has ended", terminated);
}

#include "bridge/sandbox/kubernetes/kubernetes.h"

#include <errno.h>

#include "bridge/kubernetes/permissions.h"
#include "bridge/sandbox/kubernetes/enter.h"
#include "bridge/sandbox/kubernetes/exec.h"
#include "bridge/sandbox/kubernetes/remains.h"
#include "bridge/sandbox/kubernetes/start.h"

/* How long a node gets to report why a pod has ended. */
#define REPORT_TIMEOUT (5 * SECOND)

struct ending {
    const struct sandbox *sandbox;
    struct buf words;
    bool ran_out_of_memory;
};

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    AUTO_KUBE kube = KUBE_CLOSED;
    struct kube_choice choice = {.context = settings->context, .namespace = settings->namespace};
    int result = kube_open(&kube, &choice, error);
    return result < 0 ? result : kube_check_permissions(&kube, found, error);
}

static int create(struct sandbox *sandbox, struct error *error)
{
    if (!sandbox->settings->image || !*sandbox->settings->image)
        return error_set(error, EINVAL, "the kubernetes backend needs --image");
    struct pod_state *state = memory_new(sizeof *state);
    state->stream = KUBE_STREAM_CLOSED;
    sandbox->state = state;
    sandbox->scratch = POD_FOLDER;
    bool is_up = pod_choose_cluster(&state->kube, sandbox, error) == 0 &&
                 pod_start(&state->kube, sandbox, error) == 0 && pod_enter(sandbox, error) == 0;
    state->kube.service.interrupt = -1;
    return is_up ? 0 : -EIO;
}

static int take_ending(void *context, enum kube_event event, const struct json *pod)
{
    struct ending *ending = context;
    if (event != KUBE_ABSENT && pod_is_ours(ending->sandbox, pod))
        pod_describe_end(pod, &ending->words);
    if (event != KUBE_PRESENT && ending->words.length == 0)
        buf_add_text(&ending->words, "was deleted");
    ending->ran_out_of_memory = text_after(buf_text(&ending->words), "has ended: OOMKilled");
    return ending->words.length > 0;
}

static void await_ending(struct ending *ending)
{
    struct error ignored;
    AUTO_KUBE own = KUBE_CLOSED;
    struct kube *kube = pod_client(ending->sandbox, &own, &ignored);
    struct kube_watch watch = {
        .deadline = clock_after(REPORT_TIMEOUT), .each = take_ending, .context = ending};
    if (kube)
        pod_watch(kube, ending->sandbox, watch, &ignored);
}

static bool explain_loss(const struct sandbox *sandbox, struct error *why)
{
    struct ending ending = {.sandbox = sandbox};
    await_ending(&ending);
    if (ending.words.length > 0)
        error_set(why, SANDBOX_LOST, "the pod %s %s", sandbox->name, ending.words.data);
    buf_free(&ending.words);
    return ending.ran_out_of_memory;
}

const struct sandbox_backend kubernetes_backend = {
    .name = "kubernetes",
    .options = "image context namespace cpus memory disk ttl user set publish tty",
    .speaks_http = true,
    .find_secrets = kube_find_secrets,
    .check = check,
    .create = create,
    .exec = pod_exec,
    .cancel = pod_cancel,
    .explain_loss = explain_loss,
    .destroy = pod_destroy,
    .look = pod_look,
    .remedy = pod_remedy,
    .renew = pod_renew,
    .list = pod_list,
};

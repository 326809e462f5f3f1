#include "bridge/sandbox/kubernetes/start.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>

#include "bridge/sandbox/kubernetes/spec.h"
#include "helper/base/fd.h"
#include "helper/base/random.h"
#include "helper/base/units.h"

#define START_TIMEOUT (900 * SECOND)
#define CONFLICT_ATTEMPTS 5

enum progress {
    UNCHANGED,
    RUNNING,
    UNSCHEDULABLE,
    SCHEDULED
};

struct start {
    struct sandbox *sandbox;
    struct error *error;
    bool is_unschedulable;
    bool was_throttled; /* the node put a pull off, and will try it again */
    struct error state; /* what it is waiting for */
};

/* The name makes it safe to send twice. Once sent it is waited for, even if the run is ending. */
static int send_create(struct kube *kube, struct sandbox *sandbox, const char *body,
                       struct error *error)
{
    AUTO_FREE char *path = kube_path(kube, "pods?fieldValidation=Strict");
    bool is_in_doubt = false;
    int result = -EEXIST;
    /* Many creates at once can also conflict over the namespace's quota. */
    for (int attempt = 0; attempt < CONFLICT_ATTEMPTS && result == -EEXIST; attempt++) {
        AUTO_SERVICE_CALL call = {.method = "POST", .path = path, .body = body};
        result = kube_perform(kube, &call, error);
        if (result == 0)
            return pod_adopt(sandbox, call.json, error);
        is_in_doubt = is_in_doubt || call.is_in_doubt;
        if (is_in_doubt && pod_find(kube, sandbox, &(struct error){0}) == 0)
            return 0;
    }
    if (!is_in_doubt) {
        sandbox_set(sandbox, "creating", NULL);
        sandbox->record(sandbox, &(struct error){0});
    }
    return result;
}

static int create(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *nonce = random_hex(16);
    AUTO_BUF body = {0};
    sandbox_set(sandbox, "nonce", nonce);
    sandbox_set(sandbox, "ttl", number_text(spec_ttl(sandbox) / SECOND).text);
    if (spec_write(sandbox, &body, error) < 0)
        return -EINVAL;
    if (sandbox->interrupt >= 0 && fd_wait(sandbox->interrupt, POLLIN, 0))
        return error_set(error, EINTR, "the run ended before its sandbox was up");
    sandbox_set(sandbox, "creating", number_text(time(NULL)).text);
    if (sandbox->record(sandbox, error) == 0)
        return send_create(kube, sandbox, body.data, error);
    sandbox_set(sandbox, "creating", NULL);
    return -EIO;
}

static int check_container(struct start *start, const struct json *status)
{
    const char *reason = pod_text(status, "state.waiting.reason");
    const char *message = pod_text(status, "state.waiting.message");
    if (!reason)
        return UNCHANGED;
    message = message ? message : reason;
    error_set(&start->state, 0, "%s", message);
    if (text_equal(reason, "ErrImagePull"))
        start->was_throttled = strstr(message, "QPS exceeded");
    if (strstr(reason, "Image") && !start->was_throttled)
        return error_set(start->error, ENOENT,
                         "cannot pull the image %s: %s: %s (check its name, and that the nodes "
                         "may pull it: --set imagePullSecrets.0.name=SECRET)",
                         pod_text(status, "image"), reason, message);
    if (strstr(reason, "Container") && strstr(reason, "Error"))
        return error_set(start->error, EIO, "cannot start the pod %s: %s: %s", start->sandbox->name,
                         reason, message);
    return UNCHANGED;
}

static int check_containers(struct start *start, const struct json *pod)
{
    const char *lists[] = {"initContainerStatuses", "containerStatuses"};
    int result = UNCHANGED;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct json *status = json_first(json_get(json_get(pod, "status"), lists[i]));
        for (; status && result == UNCHANGED; status = status->next)
            result = check_container(start, status);
    }
    return result;
}

static int check_scheduling(struct start *start, const struct json *pod)
{
    const struct json *condition = pod_condition(pod, "PodScheduled");
    bool was_unschedulable = start->is_unschedulable;
    start->is_unschedulable = text_equal(pod_text(condition, "reason"), "Unschedulable");
    if (pod_text(condition, "message"))
        error_set(&start->state, 0, "%s", pod_text(condition, "message"));
    if (start->is_unschedulable == was_unschedulable)
        return check_containers(start, pod);
    return start->is_unschedulable ? UNSCHEDULABLE : SCHEDULED;
}

static int take_event(void *context, enum kube_event event, const struct json *pod)
{
    struct start *start = context;
    struct sandbox *sandbox = start->sandbox;
    if (event != KUBE_PRESENT || !pod_is_ours(sandbox, pod))
        return error_set(start->error, EIO, "the pod %s was deleted before it had started",
                         sandbox->name);
    AUTO_BUF end = {0};
    pod_describe_end(pod, &end);
    if (end.length > 0)
        return error_set(start->error, EIO, "before it could be used, the pod %s %s%s",
                         sandbox->name, end.data,
                         json_get(pod_container_state(pod), "terminated")
                             ? " (the image needs /bin/sh, mkfifo and sleep)"
                             : "");
    int result =
        json_get(pod_container_state(pod), "running") ? RUNNING : check_scheduling(start, pod);
    /* A change that was only partly dealt with is to be seen again. */
    if (result != SCHEDULED)
        pod_note_state(sandbox, pod);
    return result;
}

static int give_up(const struct start *start)
{
    if (start->is_unschedulable)
        return error_set(start->error, EAGAIN,
                         "the pod cannot be scheduled: %s (ask for less, or wait longer for room "
                         "with --set schedule-timeout=10m)",
                         start->state.text);
    return error_set(start->error, ETIMEDOUT, "the pod %s has not started in %lld s: %s",
                     start->sandbox->name, (long long)(START_TIMEOUT / SECOND), start->state.text);
}

static int await_running(struct kube *kube, struct sandbox *sandbox, usec_t schedule_timeout,
                         struct error *error)
{
    struct error verdict = {0};
    struct start start = {sandbox, &verdict, .state.text = "no node has reported on it"};
    int result = UNCHANGED;
    while (result >= 0 && result != RUNNING) {
        if (result == UNSCHEDULABLE)
            sandbox_tell(sandbox, "the pod cannot be scheduled yet: %s", start.state.text);
        usec_t deadline = clock_after(start.is_unschedulable ? schedule_timeout : START_TIMEOUT);
        struct kube_watch watch = {.deadline = deadline, .each = take_event, .context = &start};
        result = pod_watch(kube, sandbox, watch, error);
    }
    if (result == -ETIMEDOUT)
        result = give_up(&start);
    if (verdict.code)
        *error = verdict;
    return result < 0 ? result : 0;
}

int pod_start(struct kube *kube, struct sandbox *sandbox, struct error *error)
{
    usec_t schedule_timeout;
    if (spec_schedule_timeout(sandbox->settings, &schedule_timeout, error) < 0 ||
        create(kube, sandbox, error) < 0)
        return -error->code;
    kube->service.interrupt = sandbox->interrupt;
    return await_running(kube, sandbox, schedule_timeout, error);
}

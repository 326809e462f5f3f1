#include "bridge/sandbox/kubernetes/enter.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include "bridge/sandbox/inside/link.h"
#include "bridge/sandbox/inside/static_program.h"
#include "bridge/sandbox/kubernetes/spec.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/fd.h"
#include "helper/base/units.h"

#define SILENCE_TIMEOUT (30 * SECOND)
#define STATUS_TIMEOUT (10 * SECOND)
#define LEAVE_TIMEOUT (2 * SECOND)

/* See scripts/pod_enter.sh. */
#define STATUS_CANNOT_RUN 100

static int start_script(struct sandbox *sandbox, size_t size, struct error *error)
{
    struct pod_state *state = sandbox->state;
    struct utsname here = {0};
    uname(&here);
    AUTO_TEXTS argv = {0};
    texts_split(&argv, "/bin/sh -c", " ");
    texts_add(&argv, pod_enter_script);
    texts_add(&argv, "custody");
    texts_add(&argv, number_text((int64_t)size).text);
    texts_add(&argv, here.machine);
    texts_add(&argv, "custody " CUSTODY_VERSION);
    struct kube_exec exec = {sandbox->name, POD_CONTAINER, argv.items};
    int result = kube_exec_start(&state->kube, &exec, &state->stream, error);
    fd_close(&state->stream.errors);
    return result;
}

/* If the script answers or ends before it has read everything, the link will find out why. */
static int upload(const struct sandbox *sandbox, int fd, const struct buf *program,
                  struct error *error)
{
    usec_t deadline = clock_after(SPEC_REACH_TIMEOUT);
    for (size_t sent = 0; sent < program->length;) {
        struct pollfd watched[] = {{fd, POLLIN | POLLOUT, 0}, {sandbox->interrupt, POLLIN, 0}};
        if (poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline)) == 0)
            return error_set(error, ETIMEDOUT, "cannot copy custody into the pod %s: it stalled",
                             sandbox->name);
        if (watched[1].revents)
            return error_set(error, EINTR, "the run ended before its sandbox was up");
        ssize_t count =
            send(fd, program->data + sent, program->length - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (watched[0].revents & ~POLLOUT || (count < 0 && errno != EAGAIN))
            break;
        sent += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int do_without(struct sandbox *sandbox, struct error *error)
{
    struct pod_state *state = sandbox->state;
    struct error failure = {0};
    int status = kube_exec_finish(&state->stream, clock_after(STATUS_TIMEOUT), &failure);
    if (status != STATUS_CANNOT_RUN)
        return error_set(error, EIO, "cannot enter the pod %s: %s", sandbox->name,
                         status < 0 ? failure.text : error->text);
    if (sandbox->settings->user)
        return error_set(error, ENOTSUP,
                         "--user needs custody-static, which this kubernetes sandbox cannot run "
                         "(use --set securityContext.runAsUser=NUMBER)");
    return 0;
}

int pod_enter(struct sandbox *sandbox, struct error *error)
{
    struct pod_state *state = sandbox->state;
    AUTO_FREE char *path = static_program_path();
    AUTO_BUF program = {0};
    if ((path && static_program_read(path, &program, error) < 0) ||
        start_script(sandbox, program.length, error) < 0 ||
        upload(sandbox, state->stream.fd, &program, error) < 0)
        return -error->code;
    struct link_stream way = {
        .fd = state->stream.fd, .heartbeat = spec_ttl(sandbox), .timeout = SILENCE_TIMEOUT};
    sandbox->link = link_start(&way, sandbox->interrupt, error);
    if (!sandbox->link)
        return error->code == ENOEXEC ? do_without(sandbox, error) : -error->code;
    fd_close(&state->stream.fd);
    sandbox->default_user = sandbox->settings->user;
    return 0;
}

bool pod_leave(struct sandbox *sandbox)
{
    struct pod_state *state = sandbox->state;
    if (!state)
        return false;
    if (!sandbox->link) {
        kube_stream_close(&state->stream);
        return false;
    }
    link_stop(&sandbox->link);
    return kube_exec_finish(&state->stream, clock_after(LEAVE_TIMEOUT), &(struct error){0}) >= 0;
}

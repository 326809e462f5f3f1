#include "bridge/sandbox/kubernetes/exec.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/kubernetes/pod.h"
#include "bridge/sandbox/kubernetes/spec.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/random.h"

#define SCRIPT_TIMEOUT (20 * SECOND)
#define RENEWAL_RETRY (5 * SECOND)
#define PIECE 65536

/* What follows the token: see scripts/pod_exec.sh. */
#define STATUS_WIDTH 3
#define PID_WIDTH 9

struct output {
    int source;
    int target;
    struct buf held;
    bool is_over;
    bool was_refused;
    long status;
    long pid; /* of the shell that waits behind the command; 0 until the token has come */
};

static int start_shell(const struct sandbox *sandbox, const char *script,
                       struct kube_stream *stream, struct error *error)
{
    AUTO_KUBE own = KUBE_CLOSED;
    struct kube *kube = pod_client(sandbox, &own, error);
    AUTO_TEXTS argv = {0};
    shell_put_first(&argv, script);
    struct kube_exec exec = {sandbox->name, POD_CONTAINER, argv.items};
    int result = kube ? kube_exec_start(kube, &exec, stream, error) : -EIO;
    if (result == -ENOENT)
        return error_set(error, SANDBOX_LOST, "the pod %s was deleted", sandbox->name);
    return result;
}

/* Returns its status. It must print little. */
static int run_script(const struct sandbox *sandbox, const char *script, struct error *error)
{
    struct kube_stream stream = KUBE_STREAM_CLOSED;
    int result = start_shell(sandbox, script, &stream, error);
    return result < 0 ? result : kube_exec_finish(&stream, clock_after(SCRIPT_TIMEOUT), error);
}

enum sandbox_presence pod_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                 struct error *error)
{
    AUTO_FREE char *script = shell_kill_script(command_tag, command_tag, signal);
    int status = run_script(sandbox, script, error);
    if (status > 0)
        error_set(error, EBUSY, "some of its processes may still be in the pod");
    return status == 0 ? SANDBOX_SAID_GONE : status == 1 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
}

usec_t pod_renew(struct sandbox *sandbox)
{
    if (sandbox->link)
        return NEVER;
    usec_t interval = spec_check_interval(sandbox) / 4;
    int status = run_script(sandbox, ": >" POD_FOLDER "/renewed", &(struct error){0});
    return status == 0 ? interval : usec_min(interval, RENEWAL_RETRY);
}

/* Arguments and variables travel on stdin, since the request's URL is logged. */
static int write_preamble(const struct sandbox_command *command, const char *token,
                          struct buf *preamble, struct error *error)
{
    AUTO_BUF script = {0};
    AUTO_TEXTS argv = {0};
    if (exports_add(&script, command->environment, error) < 0)
        return -EINVAL;
    shell_wrap(command, &argv);
    buf_add_text(&script, "exec");
    exports_add_words(&script, &argv);
    AUTO_FREE char *first = shell_escape(token);
    AUTO_FREE char *second = shell_escape(script.data);
    buf_format(preamble, "%s\n%s\n", first, second);
    return 0;
}

static _Noreturn void send_input(int fd, const struct buf *preamble)
{
    static char bytes[PIECE];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd_nullify(STDOUT_FILENO);
    fd_nullify(STDERR_FILENO);
    int result = fd_write_all(fd, preamble->data, preamble->length);
    while (result == 0 && fd_wait(STDIN_FILENO, POLLIN, NEVER)) {
        ssize_t count = fd_read(STDIN_FILENO, bytes, sizeof bytes);
        if (count <= 0 && count != -EAGAIN)
            break;
        result = count > 0 ? fd_write_all(fd, bytes, (size_t)count) : 0;
    }
    shutdown(fd, SHUT_WR);
    _exit(EXIT_SUCCESS);
}

static void deliver(struct output *output, size_t length)
{
    for (size_t done = 0; done < length && !output->was_refused;) {
        fd_wait(output->target, POLLOUT, NEVER);
        ssize_t count = write(output->target, output->held.data + done, length - done);
        output->was_refused = count < 0 && errno != EAGAIN && errno != EINTR;
        done += count > 0 ? (size_t)count : 0;
    }
    buf_consume(&output->held, length);
}

static long read_number(const char *text, size_t width)
{
    AUTO_FREE char *digits = text_copy_bytes(text, width);
    return strtol(digits, NULL, 10);
}

static void take_output(struct output *output, const char *token)
{
    struct buf *held = &output->held;
    ssize_t count = fd_read(output->source, buf_reserve(held, PIECE), PIECE);
    if (count == -EAGAIN)
        return;
    buf_resize(held, held->length + (count > 0 ? (size_t)count : 0));
    output->is_over = count <= 0;
    deliver(output, count > 0 ? bytes_find_token(held->data, held->length, token) : held->length);
    if (held->length < strlen(token) + STATUS_WIDTH + PID_WIDTH)
        return;
    output->status = read_number(held->data + strlen(token), STATUS_WIDTH);
    output->pid = read_number(held->data + strlen(token) + STATUS_WIDTH, PID_WIDTH);
    output->is_over = true;
}

/* What a daemon prints after the token is dropped, so that it cannot hold the other stream up. */
static void carry_outputs(struct sandbox *sandbox, const struct sandbox_command *command,
                          struct output outputs[2], const char *token)
{
    static char dropped[PIECE];
    while (!outputs[0].is_over || !outputs[1].is_over) {
        struct pollfd watched[] = {{outputs[0].source, POLLIN, 0}, {outputs[1].source, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), -1);
        for (size_t i = 0; i < COUNT_OF(watched); i++) {
            bool was_refused = outputs[i].was_refused;
            if (watched[i].revents && !outputs[i].is_over)
                take_output(&outputs[i], token);
            else if (watched[i].revents && fd_read(watched[i].fd, dropped, sizeof dropped) <= 0)
                outputs[i].source = -1;
            if (outputs[i].was_refused && !was_refused)
                pod_cancel(sandbox, command->command_tag, SIGPIPE, &(struct error){0});
        }
    }
    buf_free(&outputs[0].held);
    buf_free(&outputs[1].held);
}

static int conclude(struct sandbox *sandbox, const struct output outputs[2],
                    struct kube_stream *stream, struct error *error)
{
    if (outputs[0].pid <= 0 || outputs[1].pid <= 0) {
        int status = kube_exec_finish(stream, clock_after(SCRIPT_TIMEOUT), error);
        if (status == -ECONNRESET)
            return error_set(error, SANDBOX_LOST, "the connection to the pod %s has ended",
                             sandbox->name);
        return status ? status : error_set(error, EIO, "the end of the command's output was lost");
    }
    kube_stream_close(stream);
    AUTO_FREE char *script = text_format("kill -9 %ld", outputs[0].pid);
    if (!sandbox->only_command)
        run_script(sandbox, script, &(struct error){0});
    return sandbox_status((int)(outputs[0].status & 255),
                          outputs[0].was_refused || outputs[1].was_refused);
}

int pod_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    AUTO_FREE char *token = random_token();
    AUTO_BUF preamble = {0};
    struct kube_stream stream = KUBE_STREAM_CLOSED;
    if (write_preamble(command, token, &preamble, error) < 0 ||
        start_shell(sandbox, pod_exec_script, &stream, error) < 0)
        return -error->code;
    AUTO_CHILD_CALL sender = CHILD_CALL_NONE;
    pid_t pid = child_call_fork(&sender, error);
    if (pid == 0)
        send_input(stream.fd, &preamble);
    if (pid < 0) {
        kube_stream_close(&stream);
        return pid;
    }
    struct output outputs[] = {{.source = stream.fd, .target = STDOUT_FILENO},
                               {.source = stream.errors, .target = STDERR_FILENO}};
    carry_outputs(sandbox, command, outputs, token);
    child_call_kill(&sender, clock_after(SECOND));
    return conclude(sandbox, outputs, &stream, error);
}

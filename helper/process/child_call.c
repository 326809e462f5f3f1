#include "helper/process/child_call.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"

struct reply {
    int result;
    struct error error;
};

_Static_assert(sizeof(struct reply) <= PIPE_BUF, "a reply must arrive whole or not at all");

void child_call_close(struct child_call *call)
{
    fd_close(&call->fd);
}

pid_t child_call_fork(struct child_call *call, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(error, "cannot start a process");
    *call = (struct child_call){.pid = pid, .fd = fd_take(pid == 0 ? &writer : &reader)};
    return pid;
}

void child_call_reply(const struct child_call *call, int result, const struct error *error)
{
    struct reply reply = {.result = result};
    if (result < 0 && error)
        reply.error = *error;
    fd_write_all(call->fd, &reply, sizeof reply);
}

int child_call_result(const struct child_call *call, int otherwise, struct error *error)
{
    struct reply reply;
    if (fd_read(call->fd, &reply, sizeof reply) != sizeof reply)
        return otherwise;
    if (reply.result < 0 && error)
        *error = reply.error;
    return reply.result;
}

void child_call_kill(const struct child_call *call, usec_t deadline)
{
    kill(call->pid, SIGKILL);
    /* With no events asked for, only the closing of the child's end stops the wait. */
    if (deadline == NEVER || fd_wait(call->fd, 0, deadline))
        waitpid(call->pid, NULL, 0);
}

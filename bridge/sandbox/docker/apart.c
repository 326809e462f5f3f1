#include "bridge/sandbox/docker/apart.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/child_call.h"

static _Noreturn void work_apart(struct sandbox *sandbox, apart_work *work, int line, pid_t parent,
                                 const struct child_call *call)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    int kept[3] = {call->fd};
    size_t count = 1;
    if (sandbox->progress_fd >= 0)
        kept[count++] = sandbox->progress_fd;
    if (line >= 0)
        kept[count++] = line;
    fd_close_others(kept, count, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct error error = {0};
    int result = work(sandbox, line, &error);
    fd_close(&sandbox->progress_fd);
    child_call_reply(call, result, &error);
    for (;;)
        pause();
}

int apart_run(struct sandbox *sandbox, apart_work *work, int line, struct error *error)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    pid_t parent = getpid();
    pid_t child = child_call_fork(&call, error);
    if (child < 0)
        return child;
    if (child == 0)
        work_apart(sandbox, work, line, parent, &call);

    struct pollfd watched[] = {{call.fd, POLLIN, 0}, {sandbox->interrupt, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) <= 0)
        continue;
    struct error problem = {.text = "the request to Docker was cut short"};
    int result = child_call_result(&call, -EINTR, &problem);
    if (result < 0 || line < 0)
        child_call_kill(&call, NEVER);
    return result < 0 ? error_set(error, -result, "%s", problem.text) : 0;
}

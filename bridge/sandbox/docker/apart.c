#include "bridge/sandbox/docker/apart.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"

struct report {
    int result;
    struct error error;
};

static _Noreturn void work_apart(struct sandbox *sandbox,
                                 int (*work)(struct sandbox *sandbox, struct error *error),
                                 pid_t parent, int reports)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    int kept[] = {reports, sandbox->progress_fd};
    fd_close_others(kept, sandbox->progress_fd >= 0 ? 2 : 1, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct report report = {0};
    report.result = work(sandbox, &report.error);
    fd_close(&sandbox->progress_fd);
    fd_write_all(reports, &report, sizeof report);
    for (;;)
        pause();
}

int apart_run(struct sandbox *sandbox, int (*work)(struct sandbox *sandbox, struct error *error),
              bool stays, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reports = ends[0];
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        work_apart(sandbox, work, parent, ends[1]);
    fd_close(&ends[1]);
    if (child < 0)
        return error_from_errno(error, "cannot start a process");

    struct pollfd watched[] = {{reports, POLLIN, 0}, {sandbox->interrupt, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) <= 0)
        continue;
    struct report report = {-EINTR, {"the request to Docker was cut short"}};
    if (watched[0].revents)
        fd_read(reports, &report, sizeof report);
    if (report.result < 0 || !stays) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return report.result < 0 ? error_set(error, -report.result, "%s", report.error.text) : 0;
}

#include "supervisor/sandbox/renewal.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)

static _Noreturn void renew(struct sandbox *sandbox, pid_t driver)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd_close_others(NULL, 0, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    sandbox->interrupt = sandbox->progress_fd = -1;
    for (usec_t due = 0; due != NEVER && getppid() == driver;) {
        due = sandbox->backend->renew(sandbox);
        if (due != NEVER)
            clock_pause(due > SHORTEST_INTERVAL ? due : SHORTEST_INTERVAL);
    }
    _exit(EXIT_SUCCESS);
}

int renewal_start(struct sandbox *sandbox, struct error *error)
{
    pid_t driver = getpid();
    pid_t renewer = sandbox->backend->renew ? fork() : 0;
    if (renewer == 0 && sandbox->backend->renew)
        renew(sandbox, driver);
    return renewer < 0 ? error_from_errno(error, "cannot start a process") : 0;
}

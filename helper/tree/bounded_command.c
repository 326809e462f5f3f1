#include "helper/tree/bounded_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/signals.h"
#include "helper/tree/spawn.h"
#include "helper/tree/tree.h"

struct leader {
    pid_t pid;
    bool ended;
    int status;
};

static void note_exit(void *context, pid_t pid, int status)
{
    struct leader *leader = context;
    if (pid == leader->pid && !leader->ended) {
        leader->ended = true;
        leader->status = status;
    }
}

static void await_children(int signals, struct leader *leader, usec_t deadline)
{
    struct signalfd_siginfo signal;
    fd_wait(signals, POLLIN, deadline);
    signals_read(signals, &signal);
    tree_reap(note_exit, leader);
}

static int start(const struct bounded_command *command, int output, struct leader *leader,
                 struct error *error)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct spawn spawn = {.argv = command->argv,
                          .environment = command->environment,
                          .directory = command->directory,
                          .terminal = -1,
                          .cgroup = -1,
                          .pid = &leader->pid};
    spawn_place(&spawn, null, STDIN_FILENO);
    spawn_place(&spawn, output, STDOUT_FILENO);
    spawn_place(&spawn, output, STDERR_FILENO);
    return spawn_start(&spawn, error) == SPAWN_STARTED ? 0 : -ECHILD;
}

/* Runs in a subreaper of its own, so that the command's orphans are told from all other processes,
 * and so that the deadline holds even if the caller is killed. */
static int supervise(const struct bounded_command *command, int output, int reply,
                     struct error *error)
{
    setpgid(0, 0);
    int kept[] = {output, reply, command->kept_fd > 0 ? command->kept_fd : output,
                  command->directory_fd > 0 ? command->directory_fd : output};
    fd_close_others(kept, COUNT_OF(kept), true);
    struct leader leader = {0};
    AUTO_CLOSE int signals = signals_capture(error);
    if (signals < 0 || tree_become_subreaper(error) < 0 ||
        start(command, output, &leader, error) < 0)
        return -ECHILD;

    usec_t deadline = clock_after(command->timeout);
    while (!leader.ended && clock_now() < deadline)
        await_children(signals, &leader, deadline);
    bool in_time = leader.ended;

    if (!tree_clear(signals))
        return error_set(error, EBUSY, "it left a process that cannot be killed");
    if (!in_time)
        return error_set(error, ETIMEDOUT, "it did not finish in %gs",
                         (double)command->timeout / SECOND);
    if (leader.status != 0)
        return error_set(error, EIO, "it exited with status %d", shell_status(leader.status));
    return 0;
}

static void collect_output(int fd, struct tail *output, usec_t deadline)
{
    char bytes[4096];
    while (clock_now() < deadline && fd_wait(fd, POLLIN, deadline)) {
        ssize_t count = fd_read(fd, bytes, sizeof bytes);
        if (count <= 0)
            return;
        tail_feed(output, bytes, (size_t)count);
    }
}

int bounded_command_run(const struct bounded_command *command, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    struct error problem;
    pid_t supervisor = child_call_fork(&call, error);
    if (supervisor == 0) {
        child_call_reply(&call, supervise(command, ends[1], call.fd, &problem), &problem);
        _exit(EXIT_SUCCESS);
    }
    fd_close(&ends[1]);
    if (supervisor < 0)
        return supervisor;

    collect_output(output, command->output,
                   clock_after(command->timeout + TREE_KILL_TIMEOUT + SECOND));
    child_call_kill(&call, NEVER);
    int killed = error_set(&problem, ECHILD, "its supervisor was killed");
    int result = child_call_result(&call, killed, &problem);
    if (result < 0)
        *error = problem;
    return result;
}

#include "helper/tree/bounded_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "helper/base/fd.h"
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

/* Returns false once nobody reads the pipe `lifeline`, which may be -1. */
static bool await_children(int signals, int lifeline, struct leader *leader, usec_t deadline)
{
    struct pollfd watched[] = {{.fd = signals, .events = POLLIN}, {.fd = lifeline}};
    struct signalfd_siginfo signal;
    poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    signals_read(signals, &signal);
    tree_reap(note_exit, leader);
    return watched[1].revents == 0;
}

/* Opening /dev/stderr opens the pipe anew, which only its owner may do. */
static int confine(void *context, struct error *error)
{
    const struct privileges *privileges = context;
    if (privileges->changes_user && fchown(STDERR_FILENO, privileges->user, privileges->group) < 0)
        return error_from_errno(error, "cannot give a pipe to the --user");
    return privileges_apply(privileges, error);
}

static int start(const struct bounded_command *command, int output, struct leader *leader,
                 struct error *error)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct privileges privileges =
        command->privileges ? *command->privileges : (struct privileges){0};
    struct spawn spawn = {.argv = command->argv,
                          .tag = command->tag,
                          .namespaces = command->namespaces,
                          .confine = privileges_any(&privileges) ? confine : NULL,
                          .context = &privileges,
                          .environment = command->environment,
                          .directory = command->directory,
                          .terminal = -1,
                          .cgroup = -1,
                          .pid = &leader->pid};
    spawn_place(&spawn, null, STDIN_FILENO);
    spawn_place(&spawn, command->stdout_fd > 0 ? command->stdout_fd : output, STDOUT_FILENO);
    spawn_place(&spawn, output, STDERR_FILENO);
    return spawn_start(&spawn, error) == SPAWN_STARTED ? 0 : -ECHILD;
}

/* Runs in a subreaper of its own, so that the command's orphans are told from all other processes,
 * and so that the deadline holds even if the caller is killed. */
static int supervise(const struct bounded_command *command, int output, int reply,
                     struct error *error)
{
    setpgid(0, 0);
    enum {
        OWN = 5
    };
    int kept[OWN + PRIVATE_FD_COUNT] = {output, reply,
                                        command->kept_fd > 0 ? command->kept_fd : output,
                                        command->directory_fd > 0 ? command->directory_fd : output,
                                        command->stdout_fd > 0 ? command->stdout_fd : output};
    for (enum private_fd i = 0; i < PRIVATE_FD_COUNT; i++)
        kept[OWN + i] =
            private_fd(command->namespaces, i) < 0 ? output : command->namespaces->fds[i];
    fd_close_others(kept, COUNT_OF(kept), true);
    struct leader leader = {0};
    AUTO_CLOSE int signals = signals_capture(error);
    if (signals < 0 || tree_become_subreaper(error) < 0 ||
        start(command, output, &leader, error) < 0)
        return -ECHILD;

    usec_t deadline = clock_after(command->timeout);
    int lifeline = command->ends_with_caller ? reply : -1;
    bool is_wanted = true;
    while (is_wanted && !leader.ended && clock_now() < deadline)
        is_wanted = await_children(signals, lifeline, &leader, deadline);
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

int bounded_job_start(struct bounded_job *job, const struct bounded_command *command,
                      struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    struct child_call *call = &job->supervisor;
    pid_t supervisor = child_call_fork(call, error);
    if (supervisor == 0) {
        struct error problem;
        child_call_reply(call, supervise(command, writer, call->fd, &problem), &problem);
        _exit(EXIT_SUCCESS);
    }
    if (supervisor < 0)
        return supervisor;
    setpgid(supervisor, supervisor);
    job->output = fd_take(&reader);
    return 0;
}

bool bounded_job_read(const struct bounded_job *job, struct tail *output)
{
    char bytes[4096];
    ssize_t count = fd_read(job->output, bytes, sizeof bytes);
    if (count > 0)
        tail_feed(output, bytes, (size_t)count);
    return count > 0;
}

int bounded_job_finish(struct bounded_job *job, struct error *error)
{
    struct error problem;
    int killed = error_set(&problem, ECHILD, "its supervisor was killed");
    int result = child_call_result(&job->supervisor, killed, &problem);
    if (result < 0)
        *error = problem;
    child_call_close(&job->supervisor);
    fd_close(&job->output);
    *job = BOUNDED_JOB_NONE;
    return result;
}

int bounded_command_run(const struct bounded_command *command, struct error *error)
{
    struct bounded_job job = BOUNDED_JOB_NONE;
    int result = bounded_job_start(&job, command, error);
    if (result < 0)
        return result;
    usec_t deadline = clock_after(command->timeout + TREE_KILL_TIMEOUT + SECOND);
    while (clock_now() < deadline && fd_wait(job.output, POLLIN, deadline))
        if (!bounded_job_read(&job, command->output))
            break;
    child_call_kill(&job.supervisor, NEVER);
    return bounded_job_finish(&job, error);
}

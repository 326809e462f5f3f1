#include "helper/tree/coprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "helper/tree/spawn.h"
#include "helper/tree/tree.h"

/* For when the reaper is killed too. */
static int die_with_reaper(void *reaper_pid, struct error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != *(const pid_t *)reaper_pid)
        return error_set(error, ESRCH, "its parent has gone");
    return 0;
}

static int start(const struct tethered *program, pid_t *pid, struct error *error)
{
    struct spawn spawn = {.argv = program->argv,
                          .environment = program->environment,
                          .terminal = -1,
                          .cgroup = -1,
                          .confine = die_with_reaper,
                          .context = &(pid_t){getpid()},
                          .pid = pid};
    bool is_aside = program->stream_fd > 0;
    AUTO_CLOSE int nothing = is_aside ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    spawn_place(&spawn, nothing, STDIN_FILENO);
    spawn_place(&spawn, program->stream, program->stream_fd);
    spawn_place(&spawn, is_aside ? program->stderr_fd : program->stream, STDOUT_FILENO);
    spawn_place(&spawn, program->stderr_fd, STDERR_FILENO);
    return spawn_start(&spawn, error) == SPAWN_STARTED ? 0 : -ECHILD;
}

struct minded {
    pid_t pid; /* 0 once it has ended */
    int status;
};

static void forget_if_ended(void *context, pid_t pid, int status)
{
    struct minded *program = context;
    if (pid == program->pid)
        *program = (struct minded){.status = status};
}

static void reap(int signals, struct minded *program)
{
    struct signalfd_siginfo signal;
    signals_read(signals, &signal);
    tree_reap(forget_if_ended, program);
}

static void watch(int line, int signals, struct minded program)
{
    struct pollfd watched[] = {{.fd = line, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (program.pid && !watched[0].revents) {
        poll(watched, COUNT_OF(watched), -1);
        reap(signals, &program);
    }
    char close_inherited;
    if (recv(line, &close_inherited, 1, MSG_DONTWAIT) == 1)
        return;
    struct tree tree = {0};
    usec_t deadline = clock_after(TREE_KILL_TIMEOUT);
    while (!tree_is_empty(&tree) && tree_kill(&tree) && clock_now() < deadline) {
        fd_wait(signals, POLLIN, clock_after(TREE_KILL_INTERVAL));
        reap(signals, &program);
    }
    if (tree_is_empty(&tree))
        send(line, &program.status, sizeof program.status, MSG_NOSIGNAL);
}

/* A session of its own keeps prompts off the terminal, and lets it clear up after a caller that
 * was killed with its whole group. */
static void mind(const struct tethered *program, int line)
{
    setsid();
    const int kept[] = {line, program->stream, program->stderr_fd};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct error error;
    pid_t pid = 0;
    int signals = signals_capture(&error);
    if (signals < 0 || tree_become_subreaper(&error) < 0 || start(program, &pid, &error) < 0) {
        fd_write_all(program->stderr_fd, error.text, strlen(error.text));
        return;
    }
    close(program->stream);
    close(program->stderr_fd);
    watch(line, signals, (struct minded){.pid = pid});
}

/* Returns in the grandchild alone, an orphan, which sends its pid first. */
static void leave_tree(int line)
{
    if (fork() != 0)
        _exit(EXIT_SUCCESS);
    send(line, &(pid_t){getpid()}, sizeof(pid_t), MSG_NOSIGNAL);
}

int coprocess_start(struct coprocess *coprocess, const struct tethered *program,
                    struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t reaper_pid = fork();
    if (reaper_pid < 0)
        return error_from_errno(error, "cannot start a process");
    if (reaper_pid == 0) {
        if (program->is_outside)
            leave_tree(theirs);
        mind(program, theirs);
        _exit(EXIT_SUCCESS);
    }
    fd_close(&theirs);
    if (program->is_outside) {
        waitpid(reaper_pid, NULL, 0);
        if (!fd_wait(ours, POLLIN, clock_after(TREE_KILL_TIMEOUT)) ||
            fd_read(ours, &reaper_pid, sizeof reaper_pid) != sizeof reaper_pid)
            return error_set(error, ECHILD, "cannot start a process outside the run");
    }
    *coprocess = (struct coprocess){.reaper_pid = reaper_pid, .line = fd_take(&ours)};
    return 0;
}

int coprocess_open(struct coprocess *coprocess, struct tethered program,
                   struct coprocess_ends *ends, struct error *error)
{
    int stream[2];
    int stderr_fd[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = stream[0];
    AUTO_CLOSE int theirs = stream[1];
    if (pipe2(stderr_fd, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int heard = stderr_fd[0];
    AUTO_CLOSE int told = stderr_fd[1];
    program.stream = theirs;
    program.stderr_fd = told;
    int result = coprocess_start(coprocess, &program, error);
    if (result == 0)
        *ends = (struct coprocess_ends){fd_take(&ours), fd_take(&heard)};
    return result;
}

int detached_shell_start(struct detached_shell *detached_shell, struct error *error)
{
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    char *const argv[] = {"/bin/sh", NULL};
    struct tethered shell = {.argv = argv, .environment = &environment, .is_outside = true};
    return coprocess_open(&detached_shell->coprocess, shell, &detached_shell->ends, error);
}

/* The reaper is not this process's child, so it is never signalled. Its descriptor closes when it
 * exits. */
void detached_shell_dismiss(const struct detached_shell *detached_shell, bool stays)
{
    int line = detached_shell->coprocess.line;
    if (stays)
        send(line, "", 1, MSG_NOSIGNAL);
    shutdown(line, SHUT_WR);
    fd_wait(line, POLLRDHUP, clock_after(TREE_KILL_TIMEOUT + SECOND));
}

bool coprocess_has_ended(const struct coprocess *coprocess)
{
    return fd_wait(coprocess->line, POLLIN, clock_now()) != 0;
}

int coprocess_stop(struct coprocess *coprocess)
{
    int status = -1;
    shutdown(coprocess->line, SHUT_WR);
    fd_wait(coprocess->line, POLLIN, clock_after(TREE_KILL_TIMEOUT + SECOND));
    kill(coprocess->reaper_pid, SIGKILL);
    waitpid(coprocess->reaper_pid, NULL, 0);
    recv(coprocess->line, &status, sizeof status, MSG_DONTWAIT);
    fd_close(&coprocess->line);
    return status;
}

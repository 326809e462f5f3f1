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

/* For when the minder is killed too. */
static int die_with_minder(void *minder, struct error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != *(const pid_t *)minder)
        return error_set(error, ESRCH, "its parent has gone");
    return 0;
}

static int start(const struct tethered *program, pid_t *pid, struct error *error)
{
    struct spawn spawn = {.argv = program->argv,
                          .environment = program->environment,
                          .terminal = -1,
                          .cgroup = -1,
                          .confine = die_with_minder,
                          .context = &(pid_t){getpid()},
                          .pid = pid};
    bool is_aside = program->stream_fd > 0;
    AUTO_CLOSE int nothing = is_aside ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    spawn_place(&spawn, nothing, STDIN_FILENO);
    spawn_place(&spawn, program->stream, program->stream_fd);
    spawn_place(&spawn, is_aside ? program->complaints : program->stream, STDOUT_FILENO);
    spawn_place(&spawn, program->complaints, STDERR_FILENO);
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
    char let_go;
    if (recv(line, &let_go, 1, MSG_DONTWAIT) == 1)
        return;
    struct tree tree = {0};
    usec_t deadline = clock_after(TREE_KILL_PATIENCE);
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
    const int kept[] = {line, program->stream, program->complaints};
    fd_close_others(kept, COUNT_OF(kept), true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    struct error error;
    pid_t pid = 0;
    int signals = signals_capture(&error);
    if (signals < 0 || tree_become_subreaper(&error) < 0 || start(program, &pid, &error) < 0) {
        fd_write_all(program->complaints, error.text, strlen(error.text));
        return;
    }
    close(program->stream);
    close(program->complaints);
    watch(line, signals, (struct minded){.pid = pid});
}

/* Returns in the grandchild alone, an orphan, which sends its pid first. */
static void leave_tree(int line)
{
    if (fork() != 0)
        _exit(EXIT_SUCCESS);
    send(line, &(pid_t){getpid()}, sizeof(pid_t), MSG_NOSIGNAL);
}

int tether_start(struct tether *tether, const struct tethered *program, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t minder = fork();
    if (minder < 0)
        return error_from_errno(error, "cannot start a process");
    if (minder == 0) {
        if (program->is_outside)
            leave_tree(theirs);
        mind(program, theirs);
        _exit(EXIT_SUCCESS);
    }
    fd_close(&theirs);
    if (program->is_outside) {
        waitpid(minder, NULL, 0);
        if (!fd_wait(ours, POLLIN, clock_after(TREE_KILL_PATIENCE)) ||
            fd_read(ours, &minder, sizeof minder) != sizeof minder)
            return error_set(error, ECHILD, "cannot start a process outside the run");
    }
    *tether = (struct tether){.minder = minder, .line = fd_take(&ours)};
    return 0;
}

int tether_open(struct tether *tether, struct tethered program, struct tether_ends *ends,
                struct error *error)
{
    int stream[2];
    int complaints[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = stream[0];
    AUTO_CLOSE int theirs = stream[1];
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int heard = complaints[0];
    AUTO_CLOSE int told = complaints[1];
    program.stream = theirs;
    program.complaints = told;
    int result = tether_start(tether, &program, error);
    if (result == 0)
        *ends = (struct tether_ends){fd_take(&ours), fd_take(&heard)};
    return result;
}

int outsider_start(struct outsider *outsider, struct error *error)
{
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    char *const argv[] = {"/bin/sh", NULL};
    struct tethered shell = {.argv = argv, .environment = &environment, .is_outside = true};
    return tether_open(&outsider->tether, shell, &outsider->ends, error);
}

/* The minder is nobody's child here, so it is never signalled. Its line closes as it exits. */
void outsider_dismiss(const struct outsider *outsider, bool stays)
{
    int line = outsider->tether.line;
    if (stays)
        send(line, "", 1, MSG_NOSIGNAL);
    shutdown(line, SHUT_WR);
    fd_wait(line, POLLRDHUP, clock_after(TREE_KILL_PATIENCE + SECOND));
}

bool tether_has_ended(const struct tether *tether)
{
    return fd_wait(tether->line, POLLIN, clock_now()) != 0;
}

int tether_cut(struct tether *tether)
{
    int status = -1;
    shutdown(tether->line, SHUT_WR);
    fd_wait(tether->line, POLLIN, clock_after(TREE_KILL_PATIENCE + SECOND));
    kill(tether->minder, SIGKILL);
    waitpid(tether->minder, NULL, 0);
    recv(tether->line, &status, sizeof status, MSG_DONTWAIT);
    fd_close(&tether->line);
    return status;
}

#include "supervisor/sandbox/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/command.h"
#include "bridge/sandbox/runner/client.h"
#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/signals.h"
#include "teardown/kinds/sandbox.h"

/* The child has shorter deadlines of its own. */
#define RUNNER_TIMEOUT (20 * SECOND)

/* In a session of its own, it can use a terminal without being in its foreground. */
static _Noreturn void run_child(const struct session *session, const struct child_call *call,
                                int requests)
{
    struct sandbox *sandbox = &session->driver->sandbox;
    struct error error;
    setsid();
    /* It has copies of the descriptors whose closing tells a sandbox that the driver has died. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int status = session->outcome
                     ? client_run(sandbox, session->command, requests, session->outcome, &error)
                     : sandbox_run(sandbox, session->command, &error);
    if (status < 0)
        child_call_reply(call, status, &error);
    _exit(status < 0 ? EXIT_USAGE : status);
}

static void note_exit(void *context, pid_t pid, int status)
{
    struct session *session = context;
    if (pid == session->child) {
        session->child = 0;
        session->status = shell_status(status);
        session->lost = WIFSIGNALED(status) || (session->outcome && session->outcome->lost_runner);
    }
}

static void ask_runner(const struct session *session, enum request_type type, int signal)
{
    struct runner_request request = {.type = (uint16_t)type, .signal = (uint16_t)signal};
    if (session->outcome)
        send(session->requests, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void send_signal(struct session *session, int signal, bool is_ending)
{
    struct sandbox *sandbox = &session->driver->sandbox;
    struct tree tree = {.leader = session->child};
    struct error ignored;
    session->cut_short = session->cut_short || is_ending;
    if (session->outcome)
        ask_runner(session, is_ending ? REQUEST_END : REQUEST_PASS, signal & ~SANDBOX_PASSED);
    else if (sandbox->backend->cancel)
        sandbox->backend->cancel(sandbox, session->command->command_tag, signal, &ignored);
    else if (is_ending)
        tree_signal(&tree, signal);
    else if (session->child)
        kill(session->child, signal & ~SANDBOX_PASSED);
    tree_free(&tree);
}

static void pass_on(struct session *session, int signal)
{
    int stop_signal = session->driver->run->options->stop_signal;
    if (signal == SIGWINCH)
        ask_runner(session, REQUEST_RESIZE, 0);
    else
        send_signal(session, signal == SIGTERM ? stop_signal : signal, signals_ask_to_end(signal));
}

/* A runner gives descendants their grace. Without one, theirs ends with the command unless they
 * are processes here. */
static bool is_over(const struct session *session)
{
    bool awaits_tree =
        session->cut_short && !session->outcome && !session->driver->sandbox.backend->cancel;
    return !session->child && (!awaits_tree || tree_is_empty(&(struct tree){0}));
}

static void await_end(struct session *session)
{
    int signals = session->driver->signals;
    bool hurried = false;
    while (!hurried && !is_over(session)) {
        struct pollfd watched[] = {{signals, POLLIN, 0}, {session->link, POLLIN, 0}};
        struct signalfd_siginfo signal = {0};
        unsigned char asked = 0;
        poll(watched, COUNT_OF(watched), -1);
        signals_read(signals, &signal);
        int number = (int)signal.ssi_signo;
        bool is_passed = driver_passes(session->driver, number);
        bool is_told_to_end = number == SIGNAL_END_SESSION && !is_passed;
        session->was_told_to_end = is_told_to_end && !session->cut_short;
        hurried = is_told_to_end || (watched[1].revents && fd_read(session->link, &asked, 1) <= 0);
        if (number == SIGCHLD)
            tree_reap(note_exit, session);
        else if (is_passed)
            send_signal(session, number | SANDBOX_PASSED, false);
        else if (signals_concern_command(number) || number == SIGWINCH)
            pass_on(session, number);
        if (asked)
            pass_on(session, asked);
    }
    session->cut_short = session->cut_short || hurried || session->lost;
}

static void have_runner_kill(struct session *session)
{
    int signals = session->driver->signals;
    usec_t deadline = clock_after(RUNNER_TIMEOUT);
    ask_runner(session, REQUEST_KILL, 0);
    while (session->child && fd_wait(signals, POLLIN, deadline)) {
        signals_read(signals, &(struct signalfd_siginfo){0});
        tree_reap(note_exit, session);
    }
}

static void end_descendants(struct session *session)
{
    struct sandbox *sandbox = &session->driver->sandbox;
    if (session->child)
        session->status = 128 + SIGKILL;
    /* Ended first, so that it cannot still be about to start the command. */
    if (!tree_clear(session->driver->signals)) {
        session->presence = SANDBOX_THERE;
        error_set(&session->problem, EBUSY, "one of its processes cannot be killed");
    } else if (sandbox->link) {
        session->presence = session->outcome->presence;
        session->problem = session->outcome->why;
    } else if (sandbox->backend->cancel) {
        session->presence = sandbox->backend->cancel(sandbox, session->command->command_tag,
                                                     SIGKILL, &session->problem);
    }
}

static int record(struct session *session, bool has_ended)
{
    struct driver *driver = session->driver;
    if (driver->sandbox.role != SANDBOX_SHARED)
        return 0;
    return sandbox_record_command(&driver->journal, &driver->sandbox, session->command->command_tag,
                                  has_ended, has_ended ? NULL : &session->problem);
}

static int prepare_for_runner(struct session *session, int *childs_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(&session->problem, "cannot make a socket");
    session->requests = ends[0];
    *childs_end = ends[1];
    struct command_outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_from_errno(&session->problem, "cannot map memory");
    outcome->presence = SANDBOX_UNKNOWN;
    error_set(&outcome->why, EIO, "the process that attended it was killed");
    session->outcome = outcome;
    return 0;
}

static int start_child(struct session *session, struct child_call *call)
{
    AUTO_CLOSE int requests = -1;
    if (sandbox_has_runners(&session->driver->sandbox) &&
        prepare_for_runner(session, &requests) < 0)
        return -EIO;
    session->child = child_call_fork(call, &session->problem);
    if (session->child == 0) {
        fd_close(&session->link);
        fd_close(&session->requests);
        run_child(session, call, requests);
    }
    return session->child;
}

static void run_to_completion(struct session *session)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    if (record(session, false) < 0 || start_child(session, &call) < 0)
        return;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    await_end(session);
    if (session->outcome && session->child)
        have_runner_kill(session);
    bool failed = child_call_result(&call, 0, &session->problem) < 0;

    /* The only command of a sandbox is ended by what follows: its destruction, or the release. */
    if ((session->cut_short || failed || session->command->leaves_nothing) && session->link >= 0) {
        struct error problem = session->problem;
        end_descendants(session);
        session->problem = failed ? problem : session->problem;
    }
    bool is_gone = session->outcome && session->outcome->presence == SANDBOX_GONE;
    if ((!session->cut_short && !failed) || is_gone ||
        (session->link >= 0 && session->presence <= SANDBOX_SAID_GONE))
        record(session, true);
    if (failed)
        session->status = -1;
}

/* The engine's word covers the sandbox's whole life, and so only tells of its only command. */
static bool was_killed_for_memory(const struct session *session)
{
    const struct sandbox *sandbox = &session->driver->sandbox;
    if (session->status != 128 + SIGKILL || session->cut_short || !sandbox->settings->memory)
        return false;
    if (session->usage.is_measured && session->usage.oom_kills >= 0)
        return session->usage.oom_kills > 0;
    return sandbox->only_command && sandbox->role == SANDBOX_OWN &&
           sandbox->backend->ran_out_of_memory && sandbox->backend->ran_out_of_memory(sandbox);
}

void session_run(struct session *session)
{
    session->status = -1;
    session->requests = -1;
    run_to_completion(session);
    fd_close(&session->requests);
    if (session->outcome)
        session->usage = session->outcome->usage;
    session->ran_out_of_memory = was_killed_for_memory(session);
    if (!session->outcome)
        return;
    if (session->command->linger > 0 && session->outcome->cut_off.text[0])
        session->driver->run->shared->cut_off = session->outcome->cut_off;
    munmap(session->outcome, sizeof *session->outcome);
    session->outcome = NULL;
}

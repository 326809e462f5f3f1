#include "supervisor/sandbox/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/signals.h"
#include "teardown/kinds/sandbox.h"

/* In a session of its own, it can use a terminal without being in its foreground. */
static _Noreturn void run_child(const struct session *session, const struct child_call *call)
{
    struct sandbox *sandbox = &session->driver->sandbox;
    struct error error;
    setsid();
    /* It has copies of the descriptors whose closing tells a sandbox that the driver has died. */
    if (!sandbox->backend->is_local)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    int status = sandbox->backend->exec(sandbox, session->command, &error);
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
        session->lost = WIFSIGNALED(status) && !session->driver->sandbox.backend->is_local;
    }
}

static void send_signal(struct session *session, int signal, bool is_ending)
{
    struct sandbox *sandbox = &session->driver->sandbox;
    struct tree tree = {.leader = session->child};
    struct error ignored;
    session->cut_short = session->cut_short || is_ending;
    if (sandbox->backend->cancel)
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
    send_signal(session, signal == SIGTERM ? stop_signal : signal, signals_ask_to_end(signal));
}

/* Local descendants get their grace. Remote ones cannot be watched, so theirs ends with the
 * command.
 */
static bool is_over(const struct session *session)
{
    bool awaits_tree = session->cut_short && !session->driver->sandbox.backend->cancel;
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
        hurried = (number == SIGNAL_END_SESSION && !is_passed) ||
                  (watched[1].revents && fd_read(session->link, &asked, 1) <= 0);
        if (number == SIGCHLD)
            tree_reap(note_exit, session);
        else if (is_passed)
            send_signal(session, number | SANDBOX_PASSED, false);
        else if (signals_concern_command(number))
            pass_on(session, number);
        if (asked)
            pass_on(session, asked);
    }
    session->cut_short = session->cut_short || hurried || session->lost;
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

void session_run(struct session *session)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    session->status = -1;
    if (record(session, false) < 0)
        return;
    session->child = child_call_fork(&call, &session->problem);
    if (session->child < 0)
        return;
    if (session->child == 0) {
        fd_close(&session->link);
        run_child(session, &call);
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    await_end(session);
    bool failed = child_call_result(&call, 0, &session->problem) < 0;

    /* The only command of a sandbox is ended by what follows: its destruction, or the release. */
    if ((session->cut_short || failed) && session->link >= 0) {
        struct error problem = session->problem;
        end_descendants(session);
        session->problem = failed ? problem : session->problem;
    }
    if ((!session->cut_short && !failed) ||
        (session->link >= 0 && session->presence <= SANDBOX_SAID_GONE))
        record(session, true);
    if (failed)
        session->status = -1;
}

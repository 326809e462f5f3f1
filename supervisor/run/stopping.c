#include "supervisor/run/stopping.h"

#include "helper/base/fd.h"
#include "teardown/release/inner.h"

/* Most large trees are gone by then, which saves the search for processes that left the cgroup. */
#define OUTSIDE_CGROUP_DELAY (250 * MILLISECOND)

/* A sandbox's driver is custody's own, and passes --stop-signal on when it gets TERM. */
static int stop_signal(const struct run *run)
{
    const struct options *options = run->options;
    bool is_passed_on =
        options_apply_inside(options) || options->hold || run->shared->driver.owes_copies;
    return is_passed_on ? SIGTERM : options->stop_signal;
}

int stopping_signal(const struct run *run)
{
    int signal = run->shared->signal;
    return signal && signal != SIGTERM ? signal : stop_signal(run);
}

/* Without custody, a signal from the keyboard would reach a whole group, and any other only the
 * process that it was sent to. A timeout or a limit is custody's own doing, and spares nobody. */
static bool goes_to_command_first(const struct run *run)
{
    return run->cancel == EVENT_SIGNAL || run->cancel == EVENT_STOP ||
           run->cancel == EVENT_OWNER_GONE;
}

static void signal_group(const struct child *child, int signal)
{
    if (child_is_running(child)) {
        kill(-child->pid, signal);
        kill(-child->pid, SIGCONT);
    }
}

static int exec_signal(const struct run *run)
{
    return run->shared->signal ? run->shared->signal : SIGTERM;
}

static void signal_rest_of_exec_group(struct run *run)
{
    run->shared->rest_due = 0;
    tree_signal_group(&run->tree, run->shared->exec_command.pid, exec_signal(run), false);
}

void stopping_ask_exec(struct run *run, usec_t grace)
{
    struct shared_state *shared = run->shared;
    if (!child_is_running(&shared->exec_command))
        return;
    if (goes_to_command_first(run) && !shared->signal_from_terminal) {
        shared->rest_due = clock_after(grace / 2);
        tree_signal_group(&run->tree, shared->exec_command.pid, exec_signal(run), true);
    } else {
        signal_rest_of_exec_group(run);
    }
    kill(-shared->exec_command.pid, SIGCONT);
}

void stopping_ask_helper(struct run *run)
{
    struct shared_state *shared = run->shared;
    if (shared->rest_due)
        signal_rest_of_exec_group(run);
    if (child_is_running(&shared->exec_command))
        kill(shared->exec_command.pid, SIGKILL);
    if (!attachments_give_handshake(run))
        fd_close(&run->helper_input);
    if (child_is_running(&shared->command))
        kill(-shared->command.pid, SIGCONT);
}

void stopping_signal_helper(struct run *run)
{
    const struct child *helper = &run->shared->command;
    if (child_is_running(helper)) {
        kill(helper->pid, stop_signal(run));
        kill(-helper->pid, SIGCONT);
    }
}

static int draining_signal(const struct run *run)
{
    return run->shared->life.has_handshake ? stop_signal(run) : stopping_signal(run);
}

static void signal_tree(struct run *run)
{
    struct shared_state *shared = run->shared;
    shared->rest_due = 0;
    /* Once the leader has gone, the quicker ways that signal its whole group are safe again. */
    bool is_moot = shared->command.exited && shared->leader_signalled == SIGNALLED_LEADER;
    run->tree.leader_signalled = is_moot ? SIGNALLED_NOBODY : shared->leader_signalled;
    if (!inner_has_any(&run->journal) && tree_signal_cgroup(&run->tree, draining_signal(run)))
        run->outside_cgroup_due =
            clock_after(usec_min(OUTSIDE_CGROUP_DELAY, run->options->grace / 4));
    else
        tree_signal(&run->tree, draining_signal(run));
}

/* The driver passes a signal on. The rest of the tree is what the sandbox runs on, such as an ssh
 * connection, and must last while the command has its grace. */
static bool is_driving_a_sandbox(const struct run *run)
{
    const struct sandbox_backend *backend = run->options->backend;
    return backend && (!backend->is_local || run->shared->driver.owes_copies) &&
           child_is_running(&run->shared->command);
}

void stopping_ask_tree(struct run *run, usec_t grace)
{
    struct shared_state *shared = run->shared;
    if (is_driving_a_sandbox(run)) {
        signal_group(&shared->command, stopping_signal(run));
    } else if (child_is_running(&shared->command) && goes_to_command_first(run)) {
        shared->rest_due = clock_after(grace / 2);
        tree_signal_leader(&run->tree, draining_signal(run), shared->signal_from_terminal);
        shared->leader_signalled = run->tree.leader_signalled;
    } else {
        signal_tree(run);
    }
}

usec_t stopping_next_step(const struct run *run)
{
    const struct shared_state *shared = run->shared;
    enum phase phase = shared->life.phase;
    if (phase != PHASE_DRAINING && phase != PHASE_TERM_EXEC)
        return NEVER;
    if (!shared->rest_due)
        return run->outside_cgroup_due;
    return phase == PHASE_DRAINING && shared->command.exited ? 0 : shared->rest_due;
}

void stopping_continue(struct run *run)
{
    if (clock_now() < stopping_next_step(run))
        return;
    if (run->shared->life.phase == PHASE_TERM_EXEC) {
        signal_rest_of_exec_group(run);
    } else if (run->shared->rest_due) {
        signal_tree(run);
    } else {
        run->outside_cgroup_due = NEVER;
        tree_signal_outside_cgroup(&run->tree, draining_signal(run));
    }
}

bool stopping_kill_commands(struct run *run)
{
    const struct child *children[] = {&run->shared->command, &run->shared->exec_command};
    bool has_killed = false;
    for (size_t i = 0; i < COUNT_OF(children); i++)
        if (child_is_running(children[i]) && kill(children[i]->pid, SIGKILL) == 0)
            has_killed = true;
    return has_killed;
}

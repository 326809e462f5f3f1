#include "supervisor/run/keeper.h"

#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/run/conclude.h"
#include "supervisor/run/contain.h"
#include "supervisor/run/jobs.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/phases.h"
#include "supervisor/run/streams.h"

/* How long a reader may take nothing before the output of a run that was cut short is dropped. */
#define READER_TIMEOUT (1 * SECOND)

/* At most this many of each in one turn, so that a flood cannot starve the deadlines. */
#define BATCH 64

static void obey(struct run *run, struct message message)
{
    struct shared_state *shared = run->shared;
    if (message.type == MESSAGE_END) {
        if (shared->life.ending == ENDING_NONE || shared->concluded) {
            shared->signal = message.value;
            shared->signal_from_terminal = message.flag;
        }
        phases_dispatch(run, EVENT_SIGNAL);
    } else if (message.type == MESSAGE_HURRY) {
        phases_dispatch(run, EVENT_HURRY);
    } else if (message.type == MESSAGE_STOP) {
        phases_dispatch(run, EVENT_STOP);
    } else if (message.type == MESSAGE_PASS) {
        if (child_is_running(&shared->command))
            kill(shared->command.pid, message.value);
    } else if (message.type == MESSAGE_TAIL) {
        if (!shared->concluded && run->reporter->tail)
            run->reporter->tail(run);
    } else {
        jobs_obey(run, message);
    }
}

/* Returns whether the other side is still there. */
static bool obey_all(struct run *run, int fd)
{
    struct message message;
    int received = 0;
    for (int i = 0; i < BATCH && (received = keeper_socket_receive(fd, &message)) > 0; i++)
        obey(run, message);
    return received >= 0;
}

static void on_keeper_socket(void *context, int events)
{
    (void)events;
    struct run *run = context;
    if (!obey_all(run, run->keeper_socket)) {
        fd_close(&run->keeper_socket);
        phases_dispatch(run, EVENT_SIGNAL);
    }
}

static void on_channel(void *context, int events)
{
    (void)events;
    struct run *run = context;
    channel_flush(&run->channel);
    if (!run->caller_gone && !obey_all(run, run->channel.fd)) {
        run->caller_gone = true;
        phases_dispatch(run, EVENT_OWNER_GONE);
    }
}

static void on_signals(void *context, int events)
{
    (void)events;
    struct run *run = context;
    struct signalfd_siginfo signal;
    bool child_changed = false;
    for (int i = 0; i < BATCH && signals_read(run->signals, &signal); i++) {
        child_changed = child_changed || signal.ssi_signo == SIGCHLD;
        struct message message = keeper_socket_interpret(&run->requests, &signal);
        /* Other signals are meant for the front. A command's own to its parent must not come back.
         */
        if (message.type <= MESSAGE_STOP)
            obey(run, message);
    }
    if (child_changed) {
        phases_collect_children(run);
        jobs_follow_children(run);
    }
}

static void on_owner(void *context, int events)
{
    (void)events;
    struct run *run = context;
    if (owner_has_ended(&run->owner))
        phases_dispatch(run, EVENT_OWNER_GONE);
}

static void on_alarm(void *run, int events)
{
    (void)events;
    phases_check_limits(run);
}

static void on_grandchild(void *run, int events)
{
    (void)events;
    phases_collect_children(run);
}

void keeper_turn(struct run *run, usec_t deadline)
{
    struct loop loop = {0};
    streams_watch(run, &loop);
    loop_watch(&loop, run->signals, POLLIN, on_signals, run);
    loop_watch(&loop, run->keeper_socket, POLLIN, on_keeper_socket, run);
    loop_watch(&loop, run->owner.fd, POLLIN, on_owner, run);
    loop_watch(&loop, run->meter.alarm, run->meter.alarm_events, on_alarm, run);
    short of_channel =
        (run->caller_gone ? 0 : POLLIN) | (run->channel.pending.length ? POLLOUT : 0);
    loop_watch(&loop, of_channel ? run->channel.fd : -1, of_channel, on_channel, run);
    loop_watch(&loop, run->grandchild, POLLIN, on_grandchild, run);
    deadline = usec_min(deadline, attachments_watch(run, &loop));
    loop_turn(&loop, usec_min(deadline, phases_next_deadline(run)));
    streams_settle(run);
    /* Nobody will ever learn of a helper whose handshake could not be delivered. */
    if (run->shared->life.phase == PHASE_HOLDING && run->out.lost_output)
        phases_dispatch(run, EVENT_STOP);
    phases_check_time(run);
    attachments_advance(run);
}

/* A command that ended by itself would have waited for its reader, so custody does too, until it
 * is asked to end. */
static bool waits_for_reader(const struct run *run)
{
    return run->shared->life.ending == ENDING_EXIT && run->cancel == EVENT_STARTED;
}

/* A command whose last write went into custody's pipe never heard that the disk was full. */
static void fail_if_output_was_lost(struct run *run)
{
    if (run->shared->exit_status == 0 && streams_have_lost_output(run))
        run->shared->exit_status = 128 + SIGPIPE;
}

static void flush_output(struct run *run)
{
    struct shared_state *shared = run->shared;
    size_t pending = 0;
    usec_t deadline = NEVER;
    while (streams_pending(run) > 0) {
        bool patient = waits_for_reader(run);
        if (patient || streams_pending(run) != pending || deadline == NEVER)
            deadline = patient ? NEVER : clock_after(READER_TIMEOUT);
        else if (clock_now() >= deadline)
            break;
        pending = streams_pending(run);
        keeper_turn(run, deadline);
    }
    if (streams_pending(run) > 0 && shared->exit_status == 0 && run_passes_output_on(run))
        shared->exit_status = run->cancel == EVENT_TIMEOUT || run->cancel == EVENT_LIMIT
                                  ? EXIT_TIMEOUT
                                  : 128 + (shared->signal ? shared->signal : SIGTERM);
    fail_if_output_was_lost(run);
    shared->holds_output = false;
}

static void run_to_completion(struct run *run)
{
    while (run->shared->life.phase != PHASE_RELEASING)
        keeper_turn(run, NEVER);
    AUTO_OUTCOME outcome = {0};
    AUTO_FREE char *facts = conclude_run(run, &outcome);
    /* The status that a remote caller hears must allow for lost output. But it may read only once
     * it has heard, so a wait without a deadline comes afterwards. A file never makes custody wait.
     */
    if (!waits_for_reader(run))
        flush_output(run);
    else if (streams_pending(run) > 0)
        keeper_turn(run, 0);
    fail_if_output_was_lost(run);
    if (run->reporter->released)
        run->reporter->released(run, facts, &outcome);
    if (waits_for_reader(run) || run->shared->holds_output)
        flush_output(run);
    jobs_wake_front(run);
}

void keeper_run(struct run *run)
{
    setpgid(0, 0);
    process_name_as_custody();
    phases_listen(run);
    bool prepared = launch_prepare(run);
    /* Whoever wanted the run may have gone in the meantime. */
    if (prepared)
        keeper_turn(run, 0);
    if (run->shared->life.phase == PHASE_PREPARING)
        phases_dispatch(run, prepared && launch_command(run) ? EVENT_STARTED : EVENT_START_FAILED);
    run_to_completion(run);
}

void keeper_take_over(struct run *run)
{
    struct shared_state *shared = run->shared;
    run->took_over = true;
    run->tree.tree_tag = shared->is_tagged ? run->tree_tag : 0;
    fd_close(&run->keeper_socket);
    contain_describe_tree(run);
    streams_take_over(run);
    phases_listen(run);

    /* The release is done again from the start, once what its steps left running is gone. */
    if (shared->life.phase == PHASE_RELEASING) {
        shared->life.phase = PHASE_KILLING;
        shared->deadline = clock_after(TREE_KILL_TIMEOUT);
    }
    if (shared->life.phase == PHASE_PREPARING && shared->command.pid > 0)
        phases_dispatch(run, EVENT_STARTED);
    phases_dispatch(run, EVENT_KEEPER_LOST);
    phases_collect_children(run);
    run_to_completion(run);
}

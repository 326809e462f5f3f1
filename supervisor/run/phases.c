#include "supervisor/run/phases.h"

#include "helper/base/fd.h"
#include "helper/process/namespace.h"
#include "supervisor/run/conclude.h"
#include "supervisor/run/contain.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/lingering.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/stopping.h"
#include "supervisor/run/streams.h"
#include "teardown/resource/receipt.h"

/* A helper has had its grace by the time it is gone; what it left gets only this. */
#define LEFTOVER_GRACE (2 * SECOND)

/* For children to notice that the command was killed, and to tidy up after it. */
#define LAST_MOMENT (300 * MILLISECOND)

static usec_t time_for(const struct run *run, enum phase phase)
{
    const struct options *options = run->options;
    switch (phase) {
    case PHASE_AWAIT_HANDSHAKE:
        return options->handshake_timeout;
    case PHASE_EXEC_LINGERING:
    case PHASE_LINGERING:
        return options->linger;
    case PHASE_TERM_EXEC:
        return usec_min(options->grace, PLAIN_GRACE);
    case PHASE_CLOSE_STDIN:
        return attachments_give_handshake(run) ? 0 : options->grace;
    case PHASE_AWAIT_EXIT:
    case PHASE_TERM_HELPER:
        return options->grace;
    case PHASE_DRAINING:
        return usec_min(options->grace, options_have_handshake(options) ? LEFTOVER_GRACE : NEVER);
    case PHASE_KILLING_COMMAND:
        return options->grace > 0 ? LAST_MOMENT : 0;
    case PHASE_KILLING:
        return TREE_KILL_TIMEOUT;
    default:
        return NEVER;
    }
}

static void announce(struct run *run)
{
    terminal_reclaim(&run->shared->terminal, run->shared->command.pid);
    if (run->reporter->handshake)
        run->reporter->handshake(run);
}

static void start_exec(struct run *run)
{
    announce(run);
    if (!launch_exec(run))
        phases_dispatch(run, EVENT_EXEC_EXITED);
}

static void let_exec_finish(struct run *run)
{
    if (!lingering_begin(run))
        phases_dispatch(run, EVENT_SETTLED);
}

static void stop_exec(struct run *run)
{
    stopping_ask_exec(run, time_for(run, PHASE_TERM_EXEC));
}

static void let_tree_finish(struct run *run)
{
    if (tree_is_empty(&run->tree))
        phases_dispatch(run, EVENT_TREE_EMPTY);
    else if (!lingering_begin(run))
        phases_dispatch(run, EVENT_SETTLED);
}

static void drain(struct run *run)
{
    if (tree_is_empty(&run->tree))
        phases_dispatch(run, EVENT_TREE_EMPTY);
    else
        stopping_ask_tree(run, time_for(run, PHASE_DRAINING));
}

static void kill_commands(struct run *run)
{
    if (!stopping_kill_commands(run))
        phases_dispatch(run, EVENT_SETTLED);
}

static void kill_tree(struct run *run)
{
    if (tree_is_empty(&run->tree))
        phases_dispatch(run, EVENT_TREE_EMPTY);
    else if (!tree_kill(&run->tree))
        phases_dispatch(run, EVENT_DEADLINE);
}

static void (*const entry_actions[PHASE_COUNT])(struct run *run) = {
    [PHASE_HOLDING] = announce,
    [PHASE_RUN_EXEC] = start_exec,
    [PHASE_EXEC_LINGERING] = let_exec_finish,
    [PHASE_TERM_EXEC] = stop_exec,
    [PHASE_CLOSE_STDIN] = stopping_ask_helper,
    [PHASE_TERM_HELPER] = stopping_signal_helper,
    [PHASE_LINGERING] = let_tree_finish,
    [PHASE_DRAINING] = drain,
    [PHASE_KILLING_COMMAND] = kill_commands,
    [PHASE_KILLING] = kill_tree,
};

void phases_dispatch(struct run *run, enum event event)
{
    struct shared_state *shared = run->shared;
    bool has_gone = event == EVENT_COMMAND_EXITED || event == EVENT_HANDSHAKE_BAD;
    /* Whoever stops a run may have heard of its failure before the keeper has. */
    enum event cause = has_gone || event == EVENT_STOP ? attachments_explain_exit(run) : event;
    if (cause != EVENT_COUNT && cause != event)
        phases_dispatch(run, cause);
    if (event == EVENT_START_FAILED && driver_has_lost_sandbox(&shared->driver))
        event = EVENT_SANDBOX_LOST;
    if (event >= EVENT_TIMEOUT && run->cancel == EVENT_STARTED)
        run->cancel = event;
    /* The deadline is stored first, so that a front which takes over never waits without one. */
    struct lifecycle next = shared->life;
    if (!lifecycle_step(&next, event))
        return;
    if (lingering_is_under_way(run) && event >= EVENT_DEADLINE)
        lingering_cut_short(run);
    shared->deadline = clock_after(time_for(run, next.phase));
    if (next.left_early && !shared->life.left_early)
        conclude_report_early_exit(run);
    if (shared->life.phase <= PHASE_AWAIT_HANDSHAKE && next.phase > PHASE_AWAIT_HANDSHAKE)
        attachments_end_wait(run);
    shared->life = next;
    if (entry_actions[next.phase])
        entry_actions[next.phase](run);
}

static usec_t run_deadline(const struct run *run)
{
    bool applies = run->timeout != NEVER && run->cancel == EVENT_STARTED &&
                   run->shared->life.phase != PHASE_PREPARING &&
                   !(run->shared->driver.finished && run->shared->life.phase == PHASE_RUNNING);
    return applies ? run->shared->began + run->timeout : NEVER;
}

static usec_t phase_deadline(const struct run *run)
{
    const struct shared_state *shared = run->shared;
    enum phase phase = shared->life.phase;
    bool awaits_copies = shared->driver.owes_copies && child_is_running(&shared->command) &&
                         (phase == PHASE_DRAINING || phase == PHASE_CLOSE_STDIN);
    return awaits_copies ? usec_min(shared->deadline, NEVER - COPY_OUT_TIMEOUT) + COPY_OUT_TIMEOUT
                         : shared->deadline;
}

usec_t phases_next_deadline(const struct run *run)
{
    usec_t deadline = usec_min(phase_deadline(run), run_deadline(run));
    deadline = usec_min(deadline, usec_min(run->cpu_look_at, metering_next_sample(run)));
    deadline = usec_min(deadline, usec_min(stopping_next_step(run), lingering_next_look(run)));
    if (run->shared->life.phase == PHASE_KILLING)
        deadline = usec_min(deadline, clock_after(TREE_KILL_INTERVAL));
    return usec_min(deadline, owner_next_look(&run->owner));
}

static bool has_failed(const struct child *child)
{
    return child->exited && child->status != 0;
}

void phases_check_limits(struct run *run)
{
    const struct shared_state *shared = run->shared;
    if (metering_meets_limit(run,
                             has_failed(&shared->command) || has_failed(&shared->exec_command)))
        phases_dispatch(run, EVENT_LIMIT);
}

static void fail_by_timeout(struct run *run)
{
    AUTO_BUF missing = {0};
    attachments_describe_wait(run, &missing);
    double seconds = (double)run->options->handshake_timeout / SECOND;
    if (missing.length > 0)
        handshake_fail(&run->handshake, HANDSHAKE_TIMEOUT,
                       "it was not ready within %gs (see --handshake-timeout): %s", seconds,
                       missing.data);
    else
        handshake_fail(&run->handshake, HANDSHAKE_TIMEOUT,
                       "no handshake came within %gs (see --handshake-timeout; an ordinary server "
                       "needs --ready)",
                       seconds);
}

void phases_check_time(struct run *run)
{
    struct shared_state *shared = run->shared;
    if (run->owner.fd < 0 && owner_has_ended(&run->owner))
        phases_dispatch(run, EVENT_OWNER_GONE);
    if (clock_now() >= run_deadline(run))
        phases_dispatch(run, EVENT_TIMEOUT);
    if (clock_now() >= run->cpu_look_at)
        phases_check_limits(run);
    if (clock_now() >= metering_next_sample(run))
        sampler_look(&run->sampler, &run->tree);
    stopping_continue(run);
    if (clock_now() >= lingering_next_look(run) && !lingering_look(run))
        phases_dispatch(run, EVENT_SETTLED);
    if (clock_now() >= phase_deadline(run)) {
        if (shared->life.phase == PHASE_AWAIT_HANDSHAKE)
            fail_by_timeout(run);
        phases_dispatch(run, EVENT_DEADLINE);
    } else if (shared->life.phase == PHASE_KILLING) {
        kill_tree(run);
    }
}

static void note_exit(void *context, pid_t pid, int status)
{
    struct run *run = context;
    struct shared_state *shared = run->shared;
    tree_add_usage(pid, &run->reaped);
    attachments_child_exited(run, pid, status);
    if (shared->companion.pid == pid)
        shared->companion.pid = 0;
    struct child *children[] = {&shared->command, &shared->exec_command};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        struct child *child = children[i];
        if (child->holder == pid)
            child->holder = 0;
        if (child_is_running(child) && child->pid == pid) {
            child->had_terminal = terminal_is_held_by(&shared->terminal, pid);
            child->status = status;
            child->ended = clock_now();
            child->exited = true;
            terminal_reclaim(&shared->terminal, pid);
        }
    }
}

static void note_grandchild_exit(struct run *run)
{
    struct child *child = &run->shared->command;
    struct process process = {.pid = child->pid, .start = child->start};
    if (child->is_grandchild && !child->exited && process_wait(&process, 0)) {
        fd_close(&run->grandchild);
        child->ended = clock_now();
        child->exited = true;
    }
}

static void report_exit(struct run *run)
{
    if (run->shared->exit_reported || !run->reporter->exited)
        return;
    run->shared->exit_reported = true;
    run->reporter->exited(run);
}

void phases_collect_children(struct run *run)
{
    struct shared_state *shared = run->shared;
    tree_reap(note_exit, run);
    note_grandchild_exit(run);
    contain_describe_tree(run);
    /* A limit may be why it ended. */
    phases_check_limits(run);
    if (shared->exec_command.exited) {
        namespace_wind_down(shared->exec_command.holder);
        phases_dispatch(run, EVENT_EXEC_EXITED);
    }
    if (shared->command.exited && !attachments_outlive_command(run)) {
        namespace_wind_down(shared->command.holder);
        /* What it said before it went comes before the fact that it went. */
        if (shared->life.phase == PHASE_AWAIT_HANDSHAKE)
            streams_catch_up(run);
        report_exit(run);
        phases_dispatch(run, EVENT_COMMAND_EXITED);
    }
    if (shared->life.phase >= PHASE_LINGERING && tree_is_empty(&run->tree))
        phases_dispatch(run, EVENT_TREE_EMPTY);
}

/* Before anyone is told of the handshake, the journal has what it names. */
static void record_handshake(struct run *run)
{
    attachments_handshake(run);
    AUTO_BUF description = {0};
    AUTO_RECORD record = {0};
    handshake_describe(&run->handshake, &(struct json_writer){.out = &description}, NULL);
    record_add(&record, "handshake", description.data);
    AUTO_FREE char *argv = receipt_argv(&run->options->arguments, run->secrets);
    if (!text_equal(argv, record_get(journal_header(&run->journal), "argv")))
        record_add(&record, "argv", argv);
    journal_append(&run->journal, &record, JOURNAL_VOLATILE, NULL);
}

static void hear(void *context, const char *bytes, size_t length)
{
    struct run *run = context;
    if (run->handshake.object)
        return;
    handshake_feed(&run->handshake, bytes, length);
    if (run->handshake.object)
        record_handshake(run);

    enum handshake_status status = run->shared->handshake.status;
    if (status == HANDSHAKE_OK)
        phases_dispatch(run, EVENT_HANDSHAKE_OK);
    else if (status == HANDSHAKE_ERROR)
        phases_dispatch(run, EVENT_HANDSHAKE_ERROR);
    else if (status != HANDSHAKE_NONE || length == 0)
        phases_dispatch(run, EVENT_HANDSHAKE_BAD);
}

void phases_give_handshake(struct run *run, const struct buf *line)
{
    hear(run, line->data, line->length);
}

void phases_listen(struct run *run)
{
    if (!options_have_handshake(run->options))
        return;
    handshake_begin(&run->handshake, &run->options->rules, run->secrets, &run->shared->handshake);
    if (run->handshake.object)
        record_handshake(run);
    if (attachments_give_handshake(run))
        return;
    bool has_own_stream = run->pumps[STREAM_HANDSHAKE].source >= 0;
    struct pump *pump = &run->pumps[has_own_stream ? STREAM_HANDSHAKE : STREAM_OUT];
    pump->listener = hear;
    pump->context = run;
}

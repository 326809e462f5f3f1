#include "supervisor/run/phases.h"

#include "helper/process/namespace.h"
#include "supervisor/protocol/events.h"
#include "supervisor/run/contain.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/lingering.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/stopping.h"
#include "supervisor/run/streams.h"
#include "supervisor/sandbox/sandboxing.h"
#include "teardown/resource/receipt.h"

/* A helper has had its grace by the time it is gone; what it left gets only this. */
#define LEFTOVER_GRACE (2 * SECOND)

/* For children to notice that the command was killed, and to tidy up after it. */
#define LAST_MOMENT (300 * MILLISECOND)

static usec_t time_for(const struct run *run, enum phase phase)
{
    const struct options *options = run->options;
    switch (phase) {
    case PHASE_AWAITING:
        return options->handshake_timeout;
    case PHASE_GUEST_LINGERING:
    case PHASE_LINGERING:
        return options->linger;
    case PHASE_DISMISSING:
        return usec_min(options->grace, PLAIN_GRACE);
    case PHASE_ASKING:
    case PHASE_WAITING:
    case PHASE_INSISTING:
        return options->grace;
    case PHASE_DRAINING:
        return usec_min(options->grace, options_have_handshake(options) ? LEFTOVER_GRACE : NEVER);
    case PHASE_KILLING_COMMAND:
        return options->grace > 0 ? LAST_MOMENT : 0;
    case PHASE_KILLING:
        return TREE_KILL_PATIENCE;
    default:
        return NEVER;
    }
}

static void announce(struct run *run)
{
    const struct handshake_state *state = &run->progress->handshake;
    terminal_reclaim(&run->progress->terminal, run->progress->command.pid);
    events_handshake(run);
    if (run_is_served(run))
        return;
    buf_add(&run->out.pending, state->line, state->length);
    buf_add_byte(&run->out.pending, '\n');
    outlet_flush(&run->out);
}

static void host_guest(struct run *run)
{
    terminal_reclaim(&run->progress->terminal, run->progress->command.pid);
    events_handshake(run);
    if (!launch_guest(run))
        phases_dispatch(run, EVENT_GUEST_EXITED);
}

static void let_guests_finish(struct run *run)
{
    if (!lingering_begin(run))
        phases_dispatch(run, EVENT_SETTLED);
}

static void dismiss_guest(struct run *run)
{
    stopping_ask_guest(run, time_for(run, PHASE_DISMISSING));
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
    [PHASE_HOSTING] = host_guest,
    [PHASE_GUEST_LINGERING] = let_guests_finish,
    [PHASE_DISMISSING] = dismiss_guest,
    [PHASE_ASKING] = stopping_ask_helper,
    [PHASE_INSISTING] = stopping_signal_helper,
    [PHASE_LINGERING] = let_tree_finish,
    [PHASE_DRAINING] = drain,
    [PHASE_KILLING_COMMAND] = kill_commands,
    [PHASE_KILLING] = kill_tree,
};

void phases_dispatch(struct run *run, enum event event)
{
    struct progress *progress = run->progress;
    bool has_gone = event == EVENT_COMMAND_EXITED || event == EVENT_HANDSHAKE_BAD;
    enum event cause = has_gone ? sandboxing_explain_exit(run) : EVENT_COUNT;
    if (cause != EVENT_COUNT)
        phases_dispatch(run, cause);
    if (event >= EVENT_TIMEOUT && run->cancel == EVENT_STARTED)
        run->cancel = event;
    /* The deadline is stored first, so that a front which takes over never waits without one. */
    struct lifecycle next = progress->life;
    if (!lifecycle_step(&next, event))
        return;
    if (lingering_is_under_way(run) && event >= EVENT_DEADLINE)
        lingering_cut_short(run);
    progress->deadline = clock_after(time_for(run, next.phase));
    progress->life = next;
    if (entry_actions[next.phase])
        entry_actions[next.phase](run);
}

static usec_t run_deadline(const struct run *run)
{
    bool applies = run->timeout != NEVER && run->cancel == EVENT_STARTED &&
                   run->progress->life.phase != PHASE_PREPARING &&
                   !(run->progress->driver.finished && run->progress->life.phase == PHASE_RUNNING);
    return applies ? run->progress->began + run->timeout : NEVER;
}

usec_t phases_next_deadline(const struct run *run)
{
    usec_t deadline = usec_min(run->progress->deadline, run_deadline(run));
    deadline = usec_min(deadline, run->cpu_look_at);
    deadline = usec_min(deadline, usec_min(stopping_next_step(run), lingering_next_look(run)));
    if (run->progress->life.phase == PHASE_KILLING)
        deadline = usec_min(deadline, clock_after(TREE_KILL_INTERVAL));
    return usec_min(deadline, owner_next_look(&run->owner));
}

static bool has_failed(const struct child *child)
{
    return child->exited && child->status != 0;
}

void phases_check_limits(struct run *run)
{
    const struct progress *progress = run->progress;
    if (metering_meets_limit(run, has_failed(&progress->command) || has_failed(&progress->guest)))
        phases_dispatch(run, EVENT_LIMIT);
}

void phases_check_time(struct run *run)
{
    struct progress *progress = run->progress;
    if (run->owner.fd < 0 && owner_has_ended(&run->owner))
        phases_dispatch(run, EVENT_OWNER_GONE);
    if (clock_now() >= run_deadline(run))
        phases_dispatch(run, EVENT_TIMEOUT);
    if (clock_now() >= run->cpu_look_at)
        phases_check_limits(run);
    stopping_continue(run);
    if (clock_now() >= lingering_next_look(run) && !lingering_look(run))
        phases_dispatch(run, EVENT_SETTLED);
    if (clock_now() >= progress->deadline) {
        if (progress->life.phase == PHASE_AWAITING)
            handshake_fail(&run->handshake, HANDSHAKE_TIMEOUT,
                           "no handshake came within %gs (see --handshake-timeout)",
                           (double)run->options->handshake_timeout / SECOND);
        phases_dispatch(run, EVENT_DEADLINE);
    } else if (progress->life.phase == PHASE_KILLING) {
        kill_tree(run);
    }
}

static void note_exit(void *context, pid_t pid, int status)
{
    struct run *run = context;
    struct progress *progress = run->progress;
    tree_add_usage(pid, &run->reaped);
    if (progress->relay.pid == pid)
        progress->relay.pid = 0;
    struct child *children[] = {&progress->command, &progress->guest};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        struct child *child = children[i];
        if (child->holder == pid)
            child->holder = 0;
        if (child_is_running(child) && child->pid == pid) {
            child->had_terminal = terminal_is_held_by(&progress->terminal, pid);
            child->status = status;
            child->ended = clock_now();
            child->exited = true;
            terminal_reclaim(&progress->terminal, pid);
        }
    }
}

void phases_collect_children(struct run *run)
{
    struct progress *progress = run->progress;
    tree_reap(note_exit, run);
    contain_describe_tree(run);
    /* A limit may be why it ended. */
    phases_check_limits(run);
    if (progress->guest.exited) {
        namespace_wind_down(progress->guest.holder);
        phases_dispatch(run, EVENT_GUEST_EXITED);
    }
    if (progress->command.exited) {
        namespace_wind_down(progress->command.holder);
        /* What it said before it went comes before the fact that it went. */
        if (progress->life.phase == PHASE_AWAITING)
            streams_catch_up(run);
        events_exit(run);
        phases_dispatch(run, EVENT_COMMAND_EXITED);
    }
    if (progress->life.phase >= PHASE_LINGERING && tree_is_empty(&run->tree))
        phases_dispatch(run, EVENT_TREE_EMPTY);
}

/* Before anyone is told of the handshake, the journal has what it names. */
static void record_handshake(struct run *run)
{
    const struct docker_selectors *selectors = &run->options->selectors;
    struct error error;
    if (options_use_docker(run->options) &&
        docker_selectors_fill(selectors, run->handshake.object, &run->journal, &error) < 0)
        streams_say(run, "%s", error.text);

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

    enum handshake_status status = run->progress->handshake.status;
    if (status == HANDSHAKE_OK)
        phases_dispatch(run, EVENT_HANDSHAKE_OK);
    else if (status == HANDSHAKE_ERROR)
        phases_dispatch(run, EVENT_HANDSHAKE_ERROR);
    else if (status != HANDSHAKE_NONE || length == 0)
        phases_dispatch(run, EVENT_HANDSHAKE_BAD);
}

void phases_listen(struct run *run)
{
    if (!options_have_handshake(run->options))
        return;
    handshake_begin(&run->handshake, &run->options->rules, run->secrets, &run->progress->handshake);
    if (run->handshake.object)
        record_handshake(run);
    bool has_own_stream = run->pumps[STREAM_HANDSHAKE].source >= 0;
    struct pump *pump = &run->pumps[has_own_stream ? STREAM_HANDSHAKE : STREAM_OUT];
    pump->listener = hear;
    pump->context = run;
}

#include "supervisor/batch/pool.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/attach/hooks.h"
#include "supervisor/batch/leftovers.h"
#include "supervisor/protocol/channel.h"
#include "teardown/journal/state.h"

/* A trial that kills its own keeper must not be run for ever. */
#define MOST_INTERRUPTIONS 3
#define INTERRUPTED "something signals or kills custody"

static size_t size_of(const struct pool *pool)
{
    return (size_t)pool->plan->options->batch.jobs;
}

static void tell_all(struct pool *pool, struct message message)
{
    for (size_t i = 0; i < size_of(pool); i++)
        if (pool->members[i].is_busy)
            keeper_socket_send(pool->members[i].channel, message);
}

/* Trials that are under way are interrupted, so they get no result. */
static void stop(struct pool *pool, int signal)
{
    if (!pool->is_stopping)
        tell_all(pool, (struct message){.type = MESSAGE_END, .value = signal});
    pool->is_stopping = true;
}

static void fail(struct pool *pool, const struct member *member, const char *why)
{
    if (!pool->has_failed && member)
        display_say(&pool->display, "%s, line %u: %s", pool->plan->input.name,
                    member->order.entry.line, why);
    else if (!pool->has_failed)
        display_say(&pool->display, "%s", why);
    pool->has_failed = true;
    stop(pool, SIGTERM);
}

static void write_down(struct pool *pool, const struct finished *finished, bool is_retried)
{
    AUTO_BUF line = {0};
    struct error error;
    line_compose(finished, &line);
    if (folder_add(pool->folder, &line, is_retried, &error) < 0) {
        fail(pool, NULL, error.text);
        return;
    }
    pool->plan->counts[line_outcome(finished->report)] += !is_retried;
    display_trial(&pool->display, finished, is_retried);
}

/* A result that was not yet due when the batch was interrupted is dropped, and a resume runs it. */
static void write_due(struct pool *pool)
{
    struct pending *pending = &pool->pending;
    for (; pending->first; pending_drop_first(pending)) {
        if (pending_due(pending) <= pool->undisturbed_at)
            write_down(pool, &pending->first->finished, false);
        else if (!pool->interrupt.type)
            return;
    }
}

static bool gets_another_attempt(const struct pool *pool, const struct order *order,
                                 enum result_outcome outcome)
{
    return outcome != OUTCOME_PASSED && outcome != OUTCOME_UNVERIFIED &&
           !order->setup_failure.status && order->attempt <= pool->plan->options->batch.retries;
}

/* Takes the report if it is the trial's result. */
static void record(struct pool *pool, struct member *member, struct json **report)
{
    const struct batch_options *options = &pool->plan->options->batch;
    enum result_outcome outcome = line_outcome(*report);
    struct finished finished = {*report, &member->order, (size_t)(member - pool->members),
                                member->started, pool->is_tainted};
    bool is_retried = gets_another_attempt(pool, &member->order, outcome);
    if (is_retried) {
        write_down(pool, &finished, true);
    } else {
        pending_add(&pool->pending, &finished, *report);
        *report = NULL;
    }
    member->order.attempt++;
    member->order.interruptions = 0;
    member->has_order = is_retried;
    if (!is_retried && outcome != OUTCOME_PASSED && options->fail_fast)
        stop(pool, SIGTERM);
}

/* The run ended before its setup had succeeded. A warm-up has no result to say so in. */
static void take_failed_setup(struct pool *pool, struct member *member, struct json **report)
{
    bool is_retried = gets_another_attempt(pool, &member->order, line_outcome(*report));
    const char *why = line_message(*report);
    int64_t status = 0;
    json_integer(json_get(*report, "status"), &status);
    struct setup_failure failure = {.status = status ? (int)status : EXIT_USAGE};
    (void)snprintf(failure.message, sizeof failure.message, "%.*s", (int)strcspn(why, "\n"), why);
    if (!is_retried)
        schedule_fail_setup(&pool->schedule, &member->order, &failure);
    if (member->order.repeat > 0) {
        record(pool, member, report);
    } else {
        member->order.attempt++;
        member->has_order = is_retried;
    }
}

static void run_again(struct pool *pool, struct member *member, const char *why)
{
    member->has_order = true;
    AUTO_FREE char *words = text_format("each time that this trial runs, %s", why);
    if (!pool->is_stopping && ++member->order.interruptions == MOST_INTERRUPTIONS)
        fail(pool, member, words);
}

static void take_release(struct pool *pool, struct member *member, struct json **owned)
{
    const struct json *report = *owned;
    enum result_outcome outcome = line_outcome(report);
    const char *obstacle = json_text(json_get(report, "obstacle"));
    const char *ending = json_text(json_get(json_get(report, "receipt"), "ended_by"));
    /* What interrupted the batch may have reached the command first. */
    bool is_interrupted = json_is(json_get(report, "interrupted"), JSON_TRUE) ||
                          (pool->interrupt.type && outcome == OUTCOME_FAILED);
    if (obstacle) {
        fail(pool, member, obstacle);
    } else if (is_interrupted) {
        run_again(pool, member, INTERRUPTED);
    } else if (outcome == OUTCOME_FAILED && text_equal(ending, "sandbox_lost")) {
        run_again(pool, member, "its sandbox is lost");
    } else if (member->order.needs_setup) {
        take_failed_setup(pool, member, owned);
    } else if (member->order.repeat == 0) {
        schedule_warmed(&pool->schedule, &member->order);
    } else {
        record(pool, member, owned);
    }
    if (outcome != OUTCOME_UNVERIFIED)
        return;
    const char *words = line_message(report);
    display_say(&pool->display, "%s, line %u: %.*s", pool->plan->input.name,
                member->order.entry.line, (int)strlen(words) - (*words != '\0'), words);
    pool->is_tainted = true;
    if (!pool->plan->options->batch.keep_going)
        stop(pool, SIGTERM);
}

static void take_report(struct pool *pool, struct member *member)
{
    AUTO_JSON *report = NULL;
    json_parse_to_depth(member->report.data, member->report.length, 2 * JSON_MAX_DEPTH, &report,
                        NULL);
    if (text_equal(json_text(json_get(report, "event")), EVENT_NAME_SET_UP)) {
        member->order.needs_setup = false;
        schedule_set_up(&pool->schedule, &member->order);
        return;
    }
    const char *refusal = json_text(json_get(report, "message"));
    member->is_busy = false;
    member->is_spent = !json_is(json_get(report, "goes_on"), JSON_TRUE);
    if (json_get(report, "receipt"))
        take_release(pool, member, &report);
    else
        fail(pool, member, refusal ? refusal : "its report cannot be read");
    buf_free(&member->report);
    write_due(pool);
}

/* Nothing says that its trial was released, so the journal is asked. */
static void lose(struct pool *pool, struct member *member)
{
    fd_close(&member->channel);
    buf_free(&member->report);
    member->is_spent = false;
    if (!member->is_busy)
        return;
    member->is_busy = false;
    pool->must_sweep = true;
    run_again(pool, member, INTERRUPTED);
}

static void hear(struct pool *pool, struct member *member)
{
    static char packet[CHANNEL_PACKET + 1];
    ssize_t count = recv(member->channel, packet, sizeof packet, MSG_DONTWAIT);
    /* A slot that ends with a message unread is reported so first, and its own last words next. */
    if (count < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    if (count <= 0) {
        lose(pool, member);
        return;
    }
    if (packet[0] != PACKET_MORE)
        buf_resize(&member->report, 0);
    buf_add(&member->report, packet + 1, (size_t)count - 1);
    if (member->report.length > RESULTS_MAX_LINE / 2) {
        fail(pool, member, "its result is too long (give it a shorter --tail)");
        buf_free(&member->report);
    } else if (packet[count - 1] == '\n') {
        take_report(pool, member);
    }
}

static int give_work(struct pool *pool, struct member *member, struct error *error)
{
    size_t number = (size_t)(member - pool->members);
    int result = member->has_order ? 1 : schedule_next(&pool->schedule, &member->order, error);
    if (result <= 0)
        return result;
    struct slot_setup setup = {pool->plan, pool->folder, &pool->secrets, number,
                               pool->cpus ? &pool->cpus[number] : NULL};
    if (member->channel < 0 && (member->channel = slot_start(&setup, error)) < 0)
        return -EIO;
    /* If the slot has died, its channel says so next. */
    send(member->channel, &member->order, sizeof member->order, MSG_NOSIGNAL | MSG_DONTWAIT);
    member->has_order = false;
    member->is_busy = true;
    member->started = time(NULL);
    return 1;
}

static bool is_quiet(const struct pool *pool)
{
    for (size_t i = 0; i < size_of(pool); i++)
        if (pool->members[i].is_busy || pool->members[i].is_spent)
            return false;
    return true;
}

/* A sweep would wait for the other slots' trials, so they are let finish first. */
static void sweep_after_loss(struct pool *pool)
{
    AUTO_FREE char *state = state_directory(NULL);
    pool->must_sweep = false;
    if (state && leftovers_sweep(state, pool->folder->id, pool->plan->secrets))
        return;
    pool->is_tainted = true;
    if (!pool->plan->options->batch.keep_going)
        stop(pool, SIGTERM);
}

/* Returns whether there is anything more to wait for. */
static bool hand_out(struct pool *pool)
{
    if (pool->must_sweep && is_quiet(pool))
        sweep_after_loss(pool);
    bool is_held_up = !pool->is_stopping &&
                      (display_is_behind(&pool->display) || pending_is_full(&pool->pending));
    for (size_t i = 0; i < size_of(pool) && !pool->is_stopping && !pool->must_sweep && !is_held_up;
         i++) {
        struct member *member = &pool->members[i];
        struct error error;
        if (!member->is_busy && !member->is_spent && give_work(pool, member, &error) < 0)
            fail(pool, NULL, error.text);
    }
    return is_held_up || !is_quiet(pool);
}

static void take_signals(struct pool *pool)
{
    struct signalfd_siginfo signal;
    while (signals_read_leaving_stops(&signal)) {
        struct message message = keeper_socket_interpret(&pool->requests, &signal);
        if (message.type == MESSAGE_END) {
            pool->interrupt = message;
            stop(pool, message.value);
        } else if (message.type == MESSAGE_HURRY || message.type == MESSAGE_PASS) {
            tell_all(pool, message);
        } else if (message.type == MESSAGE_PAUSE) {
            signals_let_act(message.value);
        }
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

enum {
    WATCH_SIGNALS,
    WATCH_OWNER,
    WATCH_OUT,
    WATCH_ERR,
    WATCH_SLOTS
};

static void turn(struct pool *pool, struct pollfd *watched)
{
    struct display *display = &pool->display;
    struct results *results = &pool->folder->results;
    struct error error;
    watched[WATCH_SIGNALS] = (struct pollfd){pool->signals, POLLIN, 0};
    watched[WATCH_OWNER] = (struct pollfd){pool->owner.fd, POLLIN, 0};
    watched[WATCH_OUT] =
        (struct pollfd){display->out.pending.length ? display->out.fd : -1, POLLOUT, 0};
    watched[WATCH_ERR] =
        (struct pollfd){display->err.pending.length ? display->err.fd : -1, POLLOUT, 0};
    for (size_t i = 0; i < size_of(pool); i++)
        watched[WATCH_SLOTS + i] = (struct pollfd){pool->members[i].channel, POLLIN, 0};
    usec_t deadline =
        usec_min(usec_min(display->draw_at, results->sync_at), pending_due(&pool->pending));
    poll(watched, WATCH_SLOTS + size_of(pool),
         clock_poll_timeout(usec_min(deadline, owner_next_look(&pool->owner))));

    usec_t now = clock_now();
    if (watched[WATCH_SIGNALS].revents || pool->pending.first)
        take_signals(pool);
    if ((watched[WATCH_OWNER].revents || pool->owner.fd < 0) && owner_has_ended(&pool->owner)) {
        pool->interrupt = (struct message){.type = MESSAGE_END, .value = SIGTERM};
        stop(pool, SIGTERM);
    }
    if (!pool->interrupt.type)
        pool->undisturbed_at = now;
    write_due(pool);
    for (size_t i = 0; i < size_of(pool); i++)
        if (watched[WATCH_SLOTS + i].revents)
            hear(pool, &pool->members[i]);
    if (clock_now() >= results->sync_at && folder_sync(pool->folder, &error) < 0)
        fail(pool, NULL, error.text);
}

static void show_progress(struct pool *pool)
{
    const struct order *running[PLAN_MAX_JOBS];
    size_t count = 0;
    for (size_t i = 0; i < size_of(pool) && pool->display.is_live; i++)
        if (pool->members[i].is_busy)
            running[count++] = &pool->members[i].order;
    display_update(&pool->display, running, count);
}

void pool_work(struct pool *pool)
{
    AUTO_FREE struct pollfd *watched = memory_new((WATCH_SLOTS + size_of(pool)) * sizeof *watched);
    AUTO_FREE struct member *members = memory_new(size_of(pool) * sizeof *members);
    pool->members = members;
    pool->schedule.plan = pool->plan;
    for (size_t i = 0; i < size_of(pool); i++)
        members[i].channel = -1;
    while (hand_out(pool)) {
        show_progress(pool);
        if (!is_quiet(pool) || display_is_behind(&pool->display) || pending_is_full(&pool->pending))
            turn(pool, watched);
    }
    for (size_t i = 0; i < size_of(pool); i++) {
        shutdown(members[i].channel, SHUT_WR);
        members[i].is_spent = members[i].channel >= 0;
    }
    while (!is_quiet(pool) || pool->pending.first)
        turn(pool, watched);
    struct error error;
    if (folder_sync(pool->folder, &error) < 0)
        fail(pool, NULL, error.text);
    take_signals(pool);
    schedule_free(&pool->schedule);
    pool->members = NULL;
}

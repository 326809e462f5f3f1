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
#include "supervisor/batch/leftovers.h"
#include "supervisor/protocol/channel.h"
#include "teardown/journal/state.h"

/* A trial that kills its own keeper must not be run for ever. */
#define MOST_INTERRUPTIONS 3

static size_t size_of(const struct crew *crew)
{
    return (size_t)crew->plan->options->batch.jobs;
}

static void tell_all(struct crew *crew, struct message message)
{
    for (size_t i = 0; i < size_of(crew); i++)
        if (crew->members[i].is_busy)
            link_send(crew->members[i].channel, message);
}

/* Trials that are under way are interrupted, so they get no result. */
static void stop(struct crew *crew, int signal)
{
    if (!crew->is_stopping)
        tell_all(crew, (struct message){.type = MESSAGE_END, .value = signal});
    crew->is_stopping = true;
}

static void fail(struct crew *crew, const struct member *member, const char *why)
{
    if (!crew->has_failed && member)
        display_say(&crew->display, "%s, line %u: %s", crew->plan->input.name,
                    member->order.entry.line, why);
    else if (!crew->has_failed)
        display_say(&crew->display, "%s", why);
    crew->has_failed = true;
    stop(crew, SIGTERM);
}

static void record(struct crew *crew, struct member *member, const struct json *report)
{
    const struct batch_options *options = &crew->plan->options->batch;
    enum result_outcome outcome = line_outcome(report);
    struct finished finished = {report, &member->order, (size_t)(member - crew->members),
                                member->started, crew->is_tainted};
    bool is_retried = outcome != OUTCOME_PASSED && outcome != OUTCOME_UNVERIFIED &&
                      member->order.attempt <= options->retries;
    AUTO_BUF line = {0};
    struct error error;
    line_compose(&finished, &line);
    if (folder_add(crew->folder, &line, is_retried, &error) < 0) {
        fail(crew, NULL, error.text);
        return;
    }
    crew->plan->counts[outcome] += !is_retried;
    display_trial(&crew->display, &finished, is_retried);
    member->order.attempt++;
    member->order.interruptions = 0;
    member->has_order = is_retried;
    if (!is_retried && outcome != OUTCOME_PASSED && options->fail_fast)
        stop(crew, SIGTERM);
}

static void run_again(struct crew *crew, struct member *member)
{
    member->has_order = true;
    if (!crew->is_stopping && ++member->order.interruptions == MOST_INTERRUPTIONS)
        fail(crew, member, "each time that this trial runs, something signals or kills custody");
}

static void take_release(struct crew *crew, struct member *member, const struct json *report)
{
    enum result_outcome outcome = line_outcome(report);
    const char *obstacle = json_text(json_get(report, "obstacle"));
    /* What interrupted the batch may have reached the command first. */
    bool is_interrupted = json_is(json_get(report, "interrupted"), JSON_TRUE) ||
                          (crew->interrupt.type && outcome == OUTCOME_FAILED);
    if (obstacle) {
        fail(crew, member, obstacle);
    } else if (is_interrupted) {
        run_again(crew, member);
    } else if (member->order.repeat == 0) {
        schedule_warmed(&crew->schedule, &member->order);
    } else {
        record(crew, member, report);
    }
    if (outcome != OUTCOME_UNVERIFIED)
        return;
    const char *words = line_message(report);
    display_say(&crew->display, "%s, line %u: %.*s", crew->plan->input.name,
                member->order.entry.line, (int)strlen(words) - (*words != '\0'), words);
    crew->is_tainted = true;
    if (!crew->plan->options->batch.keep_going)
        stop(crew, SIGTERM);
}

static void take_report(struct crew *crew, struct member *member)
{
    AUTO_JSON *report = NULL;
    json_parse_to_depth(member->report.data, member->report.length, 2 * JSON_MAX_DEPTH, &report,
                        NULL);
    const char *refusal = json_text(json_get(report, "message"));
    member->is_busy = false;
    member->is_spent = !json_is(json_get(report, "goes_on"), JSON_TRUE);
    if (json_get(report, "receipt"))
        take_release(crew, member, report);
    else
        fail(crew, member, refusal ? refusal : "its report cannot be read");
    buf_free(&member->report);
}

/* Nothing says that its trial was released, so the journal is asked. */
static void lose(struct crew *crew, struct member *member)
{
    fd_close(&member->channel);
    buf_free(&member->report);
    member->is_spent = false;
    if (!member->is_busy)
        return;
    member->is_busy = false;
    crew->must_sweep = true;
    run_again(crew, member);
}

static void hear(struct crew *crew, struct member *member)
{
    static char packet[CHANNEL_PACKET + 1];
    ssize_t count = recv(member->channel, packet, sizeof packet, MSG_DONTWAIT);
    /* A slot that ends with a message unread is reported so first, and its own last words next. */
    if (count < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    if (count <= 0) {
        lose(crew, member);
        return;
    }
    if (packet[0] != PACKET_MORE)
        buf_resize(&member->report, 0);
    buf_add(&member->report, packet + 1, (size_t)count - 1);
    if (member->report.length > RESULTS_MAX_LINE / 2) {
        fail(crew, member, "its result is too long (give it a shorter --tail)");
        buf_free(&member->report);
    } else if (packet[count - 1] == '\n') {
        take_report(crew, member);
    }
}

static int give_work(struct crew *crew, struct member *member, struct error *error)
{
    size_t number = (size_t)(member - crew->members);
    int result = member->has_order ? 1 : schedule_next(&crew->schedule, &member->order, error);
    if (result <= 0)
        return result;
    struct slot_setup setup = {crew->plan, crew->folder, &crew->secrets, number,
                               crew->cpus ? &crew->cpus[number] : NULL};
    if (member->channel < 0 && (member->channel = slot_start(&setup, error)) < 0)
        return -EIO;
    /* If the slot has died, its channel says so next. */
    send(member->channel, &member->order, sizeof member->order, MSG_NOSIGNAL | MSG_DONTWAIT);
    member->has_order = false;
    member->is_busy = true;
    member->started = time(NULL);
    return 1;
}

static bool is_quiet(const struct crew *crew)
{
    for (size_t i = 0; i < size_of(crew); i++)
        if (crew->members[i].is_busy || crew->members[i].is_spent)
            return false;
    return true;
}

/* A sweep would wait for the other slots' trials, so they are let finish first. */
static void sweep_after_loss(struct crew *crew)
{
    AUTO_FREE char *state = state_directory(NULL);
    crew->must_sweep = false;
    if (state && leftovers_sweep(state, crew->folder->id, crew->plan->secrets))
        return;
    crew->is_tainted = true;
    if (!crew->plan->options->batch.keep_going)
        stop(crew, SIGTERM);
}

/* Returns whether there is anything more to wait for. */
static bool hand_out(struct crew *crew)
{
    if (crew->must_sweep && is_quiet(crew))
        sweep_after_loss(crew);
    bool is_held_up = !crew->is_stopping && display_is_behind(&crew->display);
    for (size_t i = 0; i < size_of(crew) && !crew->is_stopping && !crew->must_sweep && !is_held_up;
         i++) {
        struct member *member = &crew->members[i];
        struct error error;
        if (!member->is_busy && !member->is_spent && give_work(crew, member, &error) < 0)
            fail(crew, NULL, error.text);
    }
    return is_held_up || !is_quiet(crew);
}

static void take_signals(struct crew *crew)
{
    struct signalfd_siginfo signal;
    while (signals_read_leaving_stops(&signal)) {
        struct message message = link_interpret(&crew->requests, &signal);
        if (message.type == MESSAGE_END) {
            crew->interrupt = message;
            stop(crew, message.value);
        } else if (message.type == MESSAGE_HURRY || message.type == MESSAGE_PASS) {
            tell_all(crew, message);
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

static void turn(struct crew *crew, struct pollfd *watched)
{
    struct display *display = &crew->display;
    struct results *results = &crew->folder->results;
    struct error error;
    watched[WATCH_SIGNALS] = (struct pollfd){crew->signals, POLLIN, 0};
    watched[WATCH_OWNER] = (struct pollfd){crew->owner.fd, POLLIN, 0};
    watched[WATCH_OUT] =
        (struct pollfd){display->out.pending.length ? display->out.fd : -1, POLLOUT, 0};
    watched[WATCH_ERR] =
        (struct pollfd){display->err.pending.length ? display->err.fd : -1, POLLOUT, 0};
    for (size_t i = 0; i < size_of(crew); i++)
        watched[WATCH_SLOTS + i] = (struct pollfd){crew->members[i].channel, POLLIN, 0};
    usec_t deadline = usec_min(display->draw_at, results->sync_at);
    poll(watched, WATCH_SLOTS + size_of(crew),
         clock_poll_timeout(usec_min(deadline, owner_next_look(&crew->owner))));

    if (watched[WATCH_SIGNALS].revents)
        take_signals(crew);
    if ((watched[WATCH_OWNER].revents || crew->owner.fd < 0) && owner_has_ended(&crew->owner)) {
        crew->interrupt = (struct message){.type = MESSAGE_END, .value = SIGTERM};
        stop(crew, SIGTERM);
    }
    for (size_t i = 0; i < size_of(crew); i++)
        if (watched[WATCH_SLOTS + i].revents)
            hear(crew, &crew->members[i]);
    if (clock_now() >= results->sync_at && folder_sync(crew->folder, &error) < 0)
        fail(crew, NULL, error.text);
}

void crew_work(struct crew *crew)
{
    AUTO_FREE struct pollfd *watched = memory_new((WATCH_SLOTS + size_of(crew)) * sizeof *watched);
    AUTO_FREE struct member *members = memory_new(size_of(crew) * sizeof *members);
    crew->members = members;
    crew->schedule.plan = crew->plan;
    for (size_t i = 0; i < size_of(crew); i++)
        members[i].channel = -1;
    while (hand_out(crew)) {
        display_update(&crew->display);
        if (!is_quiet(crew) || display_is_behind(&crew->display))
            turn(crew, watched);
    }
    for (size_t i = 0; i < size_of(crew); i++) {
        shutdown(members[i].channel, SHUT_WR);
        members[i].is_spent = members[i].channel >= 0;
    }
    while (!is_quiet(crew))
        turn(crew, watched);
    struct error error;
    if (folder_sync(crew->folder, &error) < 0)
        fail(crew, NULL, error.text);
    take_signals(crew);
    crew->members = NULL;
}

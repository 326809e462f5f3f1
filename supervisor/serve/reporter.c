#include "supervisor/protocol/events.h"

#include <string.h>

#include "helper/stream/say.h"
#include "supervisor/batch/trial.h"
#include "supervisor/run/streams.h"
#include "teardown/resource/receipt.h"

#define LONGEST_QUEUE ((size_t)1 << 20)

/* A batch hears only of the end. */
static bool is_followed(const struct run *run)
{
    return run_is_served(run) && !run->options->trial;
}

void events_accepted(struct run *run)
{
    if (run->options->trial)
        memcpy(run->options->trial->sign->run, run->journal.run, sizeof run->journal.run);
    if (!is_followed(run))
        return;
    json_put_text(channel_begin(&run->channel, PACKET_ACCEPTED, "accepted"), "run",
                  run->journal.run);
    channel_end(&run->channel);
}

void events_started(struct run *run)
{
    if (!is_followed(run))
        return;
    json_put_integer(channel_begin(&run->channel, PACKET_EVENT, "started"), "pid",
                     run->shared->command.pid);
    channel_end(&run->channel);
}

void events_handshake(struct run *run)
{
    if (!is_followed(run))
        return;
    json_put_value(channel_begin(&run->channel, PACKET_EVENT, "handshake"), "handshake",
                   run->handshake.object);
    channel_end(&run->channel);
}

void events_tail(struct run *run)
{
    /* A server that is not reading must not make the queue grow. */
    if (run->channel.pending.length > LONGEST_QUEUE)
        return;
    /* What was written before the client asked is in the answer, unless a reader holds it up. */
    if (streams_pending(run) == 0)
        streams_catch_up(run);
    receipt_put_tail(channel_begin(&run->channel, PACKET_EVENT, "tail"), run->tail, run->secrets);
    channel_end(&run->channel);
}

void events_exit(struct run *run)
{
    struct shared_state *shared = run->shared;
    if (!is_followed(run) || !shared->command.exited || shared->exit_told)
        return;
    shared->exit_told = true;
    receipt_put_exit(channel_begin(&run->channel, PACKET_EVENT, "exit"), &shared->command.status);
    channel_end(&run->channel);
}

void events_released(struct run *run, const char *facts, const struct outcome *outcome)
{
    if (run->options->trial)
        trial_report(run, facts, outcome);
    if (!is_followed(run))
        return;
    AUTO_BUF receipt = {0};
    receipt_compose(&run->journal, facts, outcome, &receipt);
    channel_released(&run->channel, run->shared->exit_status, outcome->verified,
                     buf_text(&run->said), &receipt);
}

void events_refused(struct run *run, const struct error *error)
{
    if (!run_is_served(run)) {
        say(run->secrets, "%s", error->text);
        return;
    }
    AUTO_BUF masked = {0};
    mask_message(run->secrets, error->text, strlen(error->text), &masked);
    channel_fail(&run->channel, "refused", buf_text(&masked));
}

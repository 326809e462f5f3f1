#include "supervisor/serve/reporter.h"

#include "supervisor/run/streams.h"
#include "teardown/resource/receipt.h"

#define LONGEST_QUEUE ((size_t)1 << 20)

static void report_accepted(struct run *run)
{
    json_put_text(channel_begin(&run->channel, PACKET_ACCEPTED, "accepted"), "run",
                  run->journal.run);
    channel_end(&run->channel);
}

static void report_started(struct run *run)
{
    json_put_integer(channel_begin(&run->channel, PACKET_EVENT, "started"), "pid",
                     run->shared->command.pid);
    channel_end(&run->channel);
}

static void report_handshake(struct run *run)
{
    json_put_value(channel_begin(&run->channel, PACKET_EVENT, "handshake"), "handshake",
                   run->handshake.object);
    channel_end(&run->channel);
}

static void report_tail(struct run *run)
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

static void report_exit(struct run *run)
{
    const struct shared_state *shared = run->shared;
    receipt_put_exit(channel_begin(&run->channel, PACKET_EVENT, "exit"), &shared->command.status);
    channel_end(&run->channel);
}

static void report_released(struct run *run, const char *facts, const struct outcome *outcome)
{
    AUTO_BUF receipt = {0};
    receipt_compose(&run->journal, facts, outcome, &receipt);
    channel_released(&run->channel, run->shared->exit_status, outcome->verified,
                     buf_text(&run->said), &receipt);
}

static void report_warnings(struct run *run, const struct texts *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        streams_say(run, "%s", warnings->items[i]);
}

const struct reporter serve_reporter = {
    .is_remote = true,
    .warn = report_warnings,
    .accepted = report_accepted,
    .refused = streams_send_refusal,
    .started = report_started,
    .handshake = report_handshake,
    .tail = report_tail,
    .exited = report_exit,
    .released = report_released,
    .message = streams_keep_message,
};

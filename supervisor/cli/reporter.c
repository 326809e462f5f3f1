#include "supervisor/cli/reporter.h"

#include "helper/stream/say.h"
#include "supervisor/run/setup.h"
#include "supervisor/run/streams.h"

static void report_warnings(struct run *run, const struct texts *warnings)
{
    setup_warn_once(run->secrets, warnings);
}

static void report_refused(struct run *run, const struct error *error)
{
    say(run->secrets, "%s", error->text);
}

/* With --exec, stdout is that command's, and it gets the handshake in its environment. */
static void report_handshake(struct run *run)
{
    const struct handshake_state *state = &run->shared->handshake;
    if (run->shared->life.phase != PHASE_HOLDING)
        return;
    buf_add(&run->out.pending, state->line, state->length);
    buf_add_byte(&run->out.pending, '\n');
    outlet_flush(&run->out);
}

static const struct reporter terminal_reporter = {
    .warn = report_warnings,
    .refused = report_refused,
    .handshake = report_handshake,
    .message = streams_write_message,
};

int supervise_from_terminal(const struct options *options)
{
    return run_supervise(options, &(struct caller){.reporter = &terminal_reporter, .channel = -1});
}

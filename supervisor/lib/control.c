/* Waiting for a run, and asking things of it. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/lib/events.h"
#include "supervisor/lib/request.h"

#define REQUEST(op, more) "{\"op\":\"" op "\",\"id\":\"" REQUEST_ID "\"" more "}\n"

static int check_usable(custody_run *run)
{
    if (!run)
        return -ENOMEM;
    if (run->host != getpid())
        return error_set(&run->error, ECHILD,
                         "the run belongs to process %d, which forked this one", run->host);
    return run->failure;
}

static usec_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_after(timeout_ms * MILLISECOND);
}

/* A request that cannot be sent ends the server, and the next wait reports how the run ended. */
static void ask(custody_run *run, const char *line)
{
    if (run->in_progress)
        channel_send(&run->channel, line, strlen(line));
}

static int take_event(custody_run *run, usec_t deadline)
{
    int result = events_take(run, deadline);
    if (result == -ETIMEDOUT)
        return error_set(&run->error, ETIMEDOUT, "the wait timed out, and the run goes on");
    return result;
}

int custody_wait(custody_run *run, int stages, int timeout_ms)
{
    HOLD_CANCELLATION;
    usec_t deadline = deadline_after(timeout_ms);
    int result = check_usable(run);
    while (result == 0 && !(events_stages(run) & stages))
        result = run->in_progress ? take_event(run, deadline) : events_explain_end(run, ESRCH);
    return result;
}

int custody_step(custody_run *run)
{
    HOLD_CANCELLATION;
    int result = check_usable(run);
    while (result == 0 && run->in_progress)
        result = events_take(run, 0);
    return result == 0 || result == -ETIMEDOUT ? events_stages(run) : result;
}

int custody_release(custody_run *run, int timeout_ms)
{
    HOLD_CANCELLATION;
    int result = check_usable(run);
    if (result < 0)
        return result;
    if (!run->release_asked)
        ask(run, REQUEST("release", ""));
    run->release_asked = true;
    result = custody_wait(run, CUSTODY_RELEASED, timeout_ms);
    return result < 0 || custody_verified(run) ? result : events_explain_end(run, EBUSY);
}

int custody_cancel(custody_run *run)
{
    HOLD_CANCELLATION;
    int result = check_usable(run);
    if (result == 0)
        ask(run, REQUEST("cancel", ""));
    return result;
}

int custody_signal(custody_run *run, int signal_number)
{
    HOLD_CANCELLATION;
    int result = check_usable(run);
    if (result < 0)
        return result;
    if (signal_number < 1 || signal_number >= NSIG)
        return error_set(&run->error, EINVAL, "there is no signal %d", signal_number);
    if (events_stages(run) & (CUSTODY_EXITED | CUSTODY_RELEASED))
        return error_set(&run->error, ESRCH, "cannot signal the command: it has ended");
    if (!(events_stages(run) & CUSTODY_STARTED))
        return error_set(&run->error, EAGAIN, "cannot signal the command before CUSTODY_STARTED");
    char line[64];
    snprintf(line, sizeof line, REQUEST("signal", ",\"signal\":%d"), signal_number);
    ask(run, line);
    return 0;
}

/* The answer that has come, or once the run is over, the receipt's. */
static const char *collect_tail(custody_run *run)
{
    json_free(run->tail_given);
    run->tail_given = run->events[EVENT_TAIL].document;
    run->events[EVENT_TAIL].document = NULL;
    run->tail_asked = false;
    const struct json *receipt = events_get(run, EVENT_RELEASED, "receipt");
    const struct json *holder = receipt ? json_get(receipt, "stderr") : run->tail_given;
    const char *tail = json_text(json_get(holder, "tail"));
    return tail ? tail : "";
}

int custody_tail(custody_run *run, int timeout_ms, const char **tail)
{
    HOLD_CANCELLATION;
    usec_t deadline = deadline_after(timeout_ms);
    int result = check_usable(run);
    if (result < 0)
        return result;
    if (!run->tail_asked)
        ask(run, REQUEST("tail", ""));
    run->tail_asked = true;
    while (result == 0 && run->in_progress && !run->events[EVENT_TAIL].document)
        result = take_event(run, deadline);
    if (result == 0)
        *tail = collect_tail(run);
    return result;
}

int custody_take_stream(custody_run *run, int stream)
{
    int result = check_usable(run);
    if (result < 0)
        return result;
    if (stream < 0 || stream >= STREAM_COUNT || run->pipes[stream] < 0)
        return error_set(&run->error, EBADF, "stream %d is no CUSTODY_PIPE, or has been taken",
                         stream);
    return fd_take(&run->pipes[stream]);
}

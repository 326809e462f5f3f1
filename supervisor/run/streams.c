#include "supervisor/run/streams.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "supervisor/run/helper_log.h"
#include "supervisor/run/helper_output.h"

void streams_init(struct run *run)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        run->pumps[i] = PUMP_UNUSED;
    run->out = OUTLET_CLOSED;
    run->err = OUTLET_CLOSED;
    run->pty = PTY_UNUSED;
    run->helper_input = -1;
}

void streams_free(struct run *run)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        pump_free(&run->pumps[i]);
    helper_output_free(run);
    pty_close(&run->pty);
    outlet_close(&run->out);
    outlet_close(&run->err);
    if (run->tail)
        tail_free(run->tail);
}

static int open_outlet(struct outlet *outlet, int fd, struct error *error)
{
    int result = outlet->fd >= 0 || outlet->failure ? 0 : outlet_open(outlet, fd);
    if (result < 0)
        return error_set(error, -result, "cannot use descriptor %d: %s", fd, strerror(-result));
    return 0;
}

/* A descriptor that custody was started without stays closed for the command too. */
static int pass_through(struct run *run, struct pump *pump, int fd, struct error *error)
{
    if (!fd_is_inherited(fd))
        return 0;
    pump->outlet = fd == STDOUT_FILENO ? &run->out : &run->err;
    pump->mask = run->masks_streams ? mask_stream_new(run->secrets) : NULL;
    int result = open_outlet(pump->outlet, fd, error);
    if (result < 0 || (isatty(fd) && run->pty.screen < 0 && pty_open(&run->pty, fd, pump)))
        return result;
    return pump_open(pump, error);
}

/* Streams that go to one place share a pipe, which keeps their order. A tail then has both. */
static int pass_streams(struct run *run, struct pump *out, struct pump *err, struct error *error)
{
    run->merges_streams = fd_outputs_are_one();
    int result = pass_through(run, err, STDERR_FILENO, error);
    if (result < 0 || run->merges_streams || !run->masks_streams)
        return result;
    return pass_through(run, out, STDOUT_FILENO, error);
}

static int open_for_helper(struct run *run, struct error *error)
{
    if (helper_output_open(run, error) < 0 || (run->options->handshake_fd != STDOUT_FILENO &&
                                               pump_open(&run->pumps[STREAM_HANDSHAKE], error) < 0))
        return -EIO;
    return run->options->exec || run->reporter->is_remote
               ? 0
               : open_outlet(&run->out, STDOUT_FILENO, error);
}

int streams_open(struct run *run, struct error *error)
{
    if (options_have_handshake(run->options))
        return open_for_helper(run, error);
    if (run->reporter->open_output)
        return run->reporter->open_output(run, false, error);
    /* A terminal is inherited unless it must be masked, which a tail alone is not worth. */
    struct pump *err = &run->pumps[STREAM_ERR];
    if ((run->options->receipt || run->reporter->is_remote) && fd_is_inherited(STDERR_FILENO) &&
        (run->masks_streams || !isatty(STDERR_FILENO)))
        err->tail = run->tail = tail_new((size_t)run->options->tail);
    return run->masks_streams || err->tail ? pass_streams(run, &run->pumps[STREAM_OUT], err, error)
                                           : 0;
}

int streams_open_exec(struct run *run, struct error *error)
{
    if (run->reporter->open_output)
        return run->reporter->open_output(run, true, error);
    run->masks_streams = run->masks_streams || run->handshake.has_secret;
    if (!run->masks_streams)
        return 0;
    return pass_streams(run, &run->pumps[STREAM_EXEC_OUT], &run->pumps[STREAM_EXEC_ERR], error);
}

void streams_close_inherited(struct run *run, bool keep_input)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        fd_close(&run->pumps[i].command_end);
    if (run->reporter->keeps_descriptors)
        return;
    fd_close_inherited();
    if (!keep_input)
        fd_nullify(STDIN_FILENO);
    fd_nullify(STDOUT_FILENO);
    if (run->reporter->is_remote)
        fd_nullify(STDERR_FILENO);
}

void streams_stand_by(struct run *run, bool keep_input)
{
    streams_close_inherited(run, keep_input);
    pty_close(&run->pty);
    outlet_close(&run->out);
    run->pumps[STREAM_OUT].outlet = NULL;
}

void streams_take_over(struct run *run)
{
    /* The start of a secret may have died with the keeper, so masked streams are only drained. */
    if (run->masks_streams)
        run->pumps[STREAM_ERR].outlet = NULL;
    if (run->tail)
        tail_skip(run->tail, 1);
}

static void on_outlet(void *context, int events)
{
    struct outlet *outlet = context;
    outlet_flush(outlet);
    if (outlet->fd >= 0 && (events & (POLLERR | POLLHUP)))
        outlet_break(outlet, EPIPE);
}

static void watch_outlet(struct outlet *outlet, struct loop *loop)
{
    loop_watch(loop, outlet->fd, outlet->pending.length ? POLLOUT : 0, on_outlet, outlet);
}

void streams_watch(struct run *run, struct loop *loop)
{
    watch_outlet(&run->out, loop);
    watch_outlet(&run->err, loop);
    pty_watch(&run->pty, loop);
    if (run->log)
        helper_log_watch(run->log, loop);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        pump_watch(&run->pumps[i], loop);
}

static void report_log_failure(struct run *run)
{
    int failure = helper_log_take_failure(run->log);
    if (failure)
        streams_say(run, "the rest of the helper's output is missing from the --log file %s: %s",
                    run->options->log,
                    failure == ENOBUFS ? "its reader does not keep up" : strerror(failure));
}

void streams_settle(struct run *run)
{
    if (run->log) {
        helper_log_settle(run);
        report_log_failure(run);
    }
    for (int i = 0; i < STREAM_COUNT; i++) {
        struct pump *pump = &run->pumps[i];
        struct outlet *outlet = pump->outlet;
        if (outlet && outlet->failure) {
            run->has_lost_output = streams_have_lost_output(run);
            pump->outlet = NULL;
            pump_finish(pump);
            if (pump->is_terminal)
                pty_close(&run->pty);
            keeper_socket_send(run->keeper_socket,
                               (struct message){.type = MESSAGE_DROP, .value = i});
            if (outlet_has_failed(outlet))
                streams_say(run, "cannot write the command's output: %s",
                            strerror(outlet->failure));
        } else if (outlet == &run->out && pump->source < 0 && outlet->pending.length == 0) {
            outlet_close(outlet);
        }
    }
    run->shared->holds_output = streams_pending(run) > 0;
}

void streams_catch_up(struct run *run)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        pump_catch_up(&run->pumps[i]);
}

void streams_finish(struct run *run)
{
    streams_catch_up(run);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        pump_finish(&run->pumps[i]);
    if (run->log)
        helper_log_finish(run);
    run->shared->holds_output = streams_pending(run) > 0;
}

void streams_drain_log(struct run *run)
{
    if (!run->log)
        return;
    helper_log_drain(run->log);
    report_log_failure(run);
}

bool streams_have_lost_output(const struct run *run)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        const struct pump *pump = &run->pumps[i];
        if (pump->has_passed_on && pump->outlet && outlet_has_failed(pump->outlet))
            return true;
    }
    return run->has_lost_output || outlet_has_failed(&run->out);
}

size_t streams_pending(const struct run *run)
{
    return run->out.pending.length + run->err.pending.length;
}

static void add_lines(struct buf *to, const struct buf *lines)
{
    buf_add(to, lines->data, lines->length);
    if (lines->data[lines->length - 1] != '\n')
        buf_add_byte(to, '\n');
}

void streams_write_message(struct run *run, const struct buf *lines)
{
    if (open_outlet(&run->err, STDERR_FILENO, NULL) < 0)
        return;
    add_lines(&run->err.pending, lines);
    outlet_flush(&run->err);
}

void streams_keep_message(struct run *run, const struct buf *lines)
{
    add_lines(&run->said, lines);
}

void streams_show(struct run *run, const struct buf *text)
{
    if (text->length > 0)
        run->reporter->message(run, text);
}

void streams_say(struct run *run, const char *format, ...)
{
    AUTO_BUF line = {0};
    va_list arguments;
    va_start(arguments, format);
    say_compose(&line, run->secrets, format, arguments);
    va_end(arguments);
    streams_show(run, &line);
}

void streams_send_refusal(struct run *run, const struct error *error)
{
    AUTO_BUF masked = {0};
    mask_message(run->secrets, error->text, strlen(error->text), &masked);
    channel_fail(&run->channel, "refused", buf_text(&masked));
}

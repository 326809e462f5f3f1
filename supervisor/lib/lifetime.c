/* Making and freeing a run's handle. */
#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/lib/events.h"
#include "supervisor/lib/locate.h"
#include "supervisor/lib/request.h"

/* A server that has given its receipt has only to exit. */
#define EXIT_PATIENCE SECOND

static int create(const custody_options *options, custody_run **out)
{
    custody_run *run = *out = options ? memory_new(sizeof *run) : NULL;
    if (!run)
        return -ENOMEM;
    run->host = getpid();
    run->channel.socket = -1;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        run->pipes[stream] = -1;
    if (options->failure)
        run->error = options->error;
    return run->failure = options->failure;
}

static void close_pipes(custody_run *run)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        fd_close(&run->pipes[stream]);
}

static int launch(custody_run *run, const custody_options *options, struct descriptors *descriptors,
                  const struct buf *request)
{
    char room[PATH_MAX];
    const char *program = locate_program(options->program, room);
    if (!program)
        return error_set(&run->error, ENOENT,
                         "cannot find custody, since libcustody's own file has gone (install it "
                         "again, or set CUSTODY_PROGRAM)");
    int result = descriptors_add_socket(descriptors, &run->channel.socket, &run->error);
    if (result == 0)
        result = child_spawn(&run->channel.server, program, descriptors, &run->error);
    /* While we hold the server's end, its exit would not show. */
    descriptors_free(descriptors);
    /* The request has the secrets, so it goes only to a program that has answered as custody. */
    if (result == 0)
        result = events_greet(run, program);
    if (result == 0 && channel_send(&run->channel, request->data, request->length) < 0)
        result = error_set(&run->error, EOWNERDEAD, "%s did not take the request", program);
    return result;
}

/* A handle that failed to start holds nothing but its message. */
static int settle(custody_run *run, int result)
{
    run->in_progress = result == 0;
    if (result < 0) {
        close_pipes(run);
        channel_close(&run->channel, 0);
    }
    return run->failure = result;
}

int custody_start(const custody_options *options, const char *const *argv, custody_run **run)
{
    HOLD_CANCELLATION;
    int result = create(options, run);
    if (result < 0)
        return result;
    struct error *error = &(*run)->error;
    AUTO_DESCRIPTORS descriptors = {0};
    AUTO_BUF request = {0};
    result = descriptors_add_command(&descriptors, options, (*run)->pipes, error);
    if (result == 0)
        result = request_start(&request, options, argv, descriptors.streams, error);
    if (result == 0)
        result = launch(*run, options, &descriptors, &request);
    return settle(*run, result);
}

int custody_retry(const custody_options *options, const char *id, custody_run **run)
{
    HOLD_CANCELLATION;
    int result = create(options, run);
    if (result < 0)
        return result;
    /* A retry is a release already. */
    (*run)->release_asked = true;
    AUTO_DESCRIPTORS descriptors = {0};
    AUTO_BUF request = {0};
    result = request_retry(&request, options, id, &(*run)->error);
    if (result == 0)
        result = launch(*run, options, &descriptors, &request);
    return settle(*run, result);
}

static void end(custody_run *run)
{
    close_pipes(run);
    /* So that the receipt says `stop`, as it would after custody_release(). */
    if (run->in_progress)
        custody_release(run, -1);
    /* The events could not be read, but the server's exit also says that the release is over. */
    if (run->in_progress) {
        channel_hang_up(&run->channel);
        channel_drain(&run->channel);
    }
    channel_close(&run->channel, clock_after(EXIT_PATIENCE));
}

void custody_run_free(custody_run *run)
{
    if (!run)
        return;
    HOLD_CANCELLATION;
    /* A forked child may have closed the descriptors, and given their numbers to its own files. */
    if (run->host == getpid())
        end(run);
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        json_free(run->events[kind].document);
        free(run->events[kind].object);
    }
    json_free(run->tail_given);
    buf_free(&run->channel.input);
    free(run);
}

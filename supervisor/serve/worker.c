#include "supervisor/serve/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/units.h"
#include "helper/stream/say.h"
#include "supervisor/options/lookup.h"
#include "supervisor/run/run.h"
#include "supervisor/serve/reporter.h"
#include "teardown/release/recovery.h"

/* A killed process releases the entry's lock a moment after it closes the channel. */
#define LOCK_TIMEOUT (2 * SECOND)

int worker_descriptors(const struct request *request, struct numbers *fds, struct error *error)
{
    const struct numbers *kept = &request->options.kept_fds;
    for (size_t i = 0; i < kept->count; i++)
        numbers_add(fds, kept->items[i]);
    for (size_t i = 0; i < COUNT_OF(request->streams) && request->op == OP_START; i++)
        if (request->streams[i].fd > STDERR_FILENO)
            numbers_add(fds, request->streams[i].fd);
    for (size_t i = 0; i < fds->count; i++)
        if (fds->items[i] <= STDERR_FILENO || !fd_is_inherited(fds->items[i]))
            return error_set(error, EBADF,
                             "descriptor %d is not one that the server was given, or has been "
                             "handed over already",
                             fds->items[i]);
    return 0;
}

/* Never blocks, so a FIFO must have its other end open already. */
static int open_stream(const struct request_stream *stream, int target)
{
    if (stream->fd >= 0)
        return fcntl(stream->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int mode = target == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
    int fd = open(stream->path ? stream->path : "/dev/null",
                  mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd >= 0)
        fcntl(fd, F_SETFL, mode);
    return fd;
}

/* stderr goes last, since the others may be copies of the server's. */
static int place_streams(const struct request *request, struct error *error)
{
    for (int target = 0; target <= STDERR_FILENO; target++) {
        const struct request_stream *stream = &request->streams[target];
        const struct request_stream null = {-1, NULL};
        AUTO_CLOSE int fd = open_stream(request->op == OP_START ? stream : &null, target);
        if (fd < 0 || dup2(fd, target) < 0)
            return error_from_errno(error, "cannot open %s for the command",
                                    stream->path ? stream->path : "a descriptor");
    }
    return 0;
}

/* Leaves only what the command is to inherit, and the channel, under a low number. */
static int shed_descriptors(const struct request *request, int *channel, struct error *error)
{
    AUTO_NUMBERS kept = {0};
    worker_descriptors(request, &kept, NULL);
    numbers_add(&kept, *channel);
    fd_close_others(kept.items, kept.count, true);
    int result = place_streams(request, error);
    for (size_t i = 0; i + 1 < kept.count; i++)
        if (!numbers_contain(&request->options.kept_fds, kept.items[i]))
            close(kept.items[i]);
    int low = fcntl(*channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (low < 0)
        return error_from_errno(error, "cannot copy a descriptor");
    fd_close(channel);
    *channel = low;
    return result;
}

static int refuse(struct channel *channel, const struct request *request, const char *code,
                  const char *why)
{
    AUTO_BUF masked = {0};
    request_mask(request, why, &masked);
    channel_fail(channel, code, buf_text(&masked));
    return EXIT_USAGE;
}

static int retry(const struct request *request, struct channel *channel, bool is_rescue)
{
    AUTO_RECOVERY recovery = {.result = SWEEP_FAILED};
    AUTO_FREE char *directory = state_directory(&recovery.error);
    struct sweep sweep = {.occasion = RELEASE_SWEEP,
                          .force = request->force,
                          .deadline = clock_after(INNER_SWEEP_TIMEOUT)};
    if (directory)
        recovery_run(&recovery, &sweep, directory, request->run, clock_after(LOCK_TIMEOUT));
    if (recovery.receipt.length == 0) {
        const char *code = recovery.result == SWEEP_GONE ? "gone" : "refused";
        return refuse(channel, request, is_rescue ? "lost" : code, recovery.error.text);
    }

    bool failed = recovery.result == SWEEP_FAILED;
    recovery_explain(&recovery, request->run);
    if (failed)
        say_into(&recovery.messages, "%s", recovery.error.text);
    int status = is_rescue ? 128 + SIGKILL : EXIT_SUCCESS;
    if (failed || !recovery.outcome.verified)
        status = EXIT_UNVERIFIED;
    channel_released(channel, status, recovery.outcome.verified, buf_text(&recovery.messages),
                     &recovery.receipt);
    return status;
}

static int perform(struct request *request, int fd, bool is_rescue)
{
    struct error error;
    struct channel channel = {.fd = fd, .id = request->id};
    struct options *options = &request->options;
    bool is_start = request->op == OP_START;
    if (is_start ? run_complete_options(options, &error) < 0 : process_check_proc(&error) < 0)
        return refuse(&channel, request, "refused", error.text);
    if (!is_start)
        return retry(request, &channel, is_rescue);
    return run_supervise(
        options, &(struct caller){.reporter = &serve_reporter, .channel = fd, .id = request->id});
}

void worker_run(struct request *request, int channel, bool is_rescue)
{
    struct error error;
    setsid();
    process_name_as_custody();
    if (shed_descriptors(request, &channel, &error) < 0)
        _exit(refuse(&(struct channel){.fd = channel, .id = request->id}, request, "refused",
                     error.text));
    _exit(perform(request, channel, is_rescue));
}

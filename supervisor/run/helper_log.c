#include "supervisor/run/helper_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/safe_path.h"

/* A longer line is written in pieces. */
#define LONGEST_LINE (2 * HANDSHAKE_MAX_BYTES)

/* The most that waits for a handshake, and the most that waits for the reader of a pipe. */
#define LONGEST_QUEUE ((size_t)4 << 20)

#define READER_TIMEOUT (1 * SECOND)

#define OPEN_FLAGS (O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct helper_log {
    struct outlet file;
    struct buf unfinished[2]; /* by stream: the start of a line */
    struct mask_stream *masks[2];
    bool awaits_handshake; /* which may reveal that something already printed is a secret */
    struct buf held;       /* meanwhile: each `struct piece`, followed by its bytes */
    bool failure_taken;
};

struct piece {
    enum stream stream;
    size_t length;
};

/* A link, such as /dev/stderr, is followed only if no other user can have put it there. */
static int open_file(const char *path)
{
    int fd = safe_path_open(path, OPEN_FLAGS);
    AUTO_FREE char *folder = path_parent(path);
    struct stat link;
    if (fd != -ELOOP || !safe_path_is_private(folder) || lstat(path, &link) < 0 ||
        !safe_path_trusts(link.st_uid))
        return fd;
    fd = open(path, OPEN_FLAGS, 0600);
    return fd < 0 ? -errno : fd;
}

static bool is_open_at(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* A file that is custody's own output is written through that descriptor, to share its offset. */
static int open_outlet(struct outlet *outlet, int fd, mode_t mode)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return -errno;
    if (!S_ISREG(file.st_mode))
        return outlet_open(outlet, fd);
    for (int own = STDERR_FILENO; own >= STDOUT_FILENO; own--)
        if (is_open_at(own, &file))
            return outlet_open(outlet, own);
    if (fchmod(fd, PRIVATE_FILE) < 0 && file.st_uid != geteuid())
        return -errno;
    /* What it held before is for no new reader. */
    if (ftruncate(fd, 0) < 0 || (mode != PRIVATE_FILE && fchmod(fd, mode) < 0 && errno != EPERM))
        return -errno;
    return outlet_open(outlet, fd);
}

int helper_log_open(struct run *run, struct error *error)
{
    const char *path = run->options->log;
    struct outlet file = OUTLET_CLOSED;
    AUTO_CLOSE int fd = open_file(path);
    int result = fd < 0 ? fd : open_outlet(&file, fd, run->options->file_mode);
    if (result < 0)
        return error_set(error, -result, "cannot write the --log file %s: %s", path,
                         safe_path_strerror(-result));
    run->log = memory_new(sizeof *run->log);
    *run->log = (struct helper_log){
        .file = file,
        .masks = {mask_stream_new(run->secrets), mask_stream_new(run->secrets)},
        .awaits_handshake = run->options->ready_checks.count == 0,
    };
    return 0;
}

void helper_log_free(struct helper_log *log)
{
    if (!log)
        return;
    outlet_close(&log->file);
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        buf_free(&log->unfinished[stream]);
        mask_stream_free(log->masks[stream]);
    }
    buf_free(&log->held);
    free(log);
}

static void flush(void *context, int events)
{
    (void)events;
    struct outlet *file = context;
    size_t before;
    do {
        before = file->pending.length;
        outlet_flush(file);
    } while (file->pending.length > 0 && file->pending.length < before);
    if (file->pending.length > LONGEST_QUEUE)
        outlet_break(file, ENOBUFS);
}

/* Masks what only its surroundings show to be a secret, as in a tail. */
static void write_out(struct run *run, const struct buf *text)
{
    mask_message(run->secrets, buf_text(text), text->length, &run->log->file.pending);
    flush(&run->log->file, 0);
}

/* Each stream is masked by itself, since the other may come between two lines of one secret. */
static void write_piece(struct run *run, enum stream stream, const char *bytes, size_t length)
{
    AUTO_BUF masked = {0};
    mask_stream_feed(run->log->masks[stream], bytes, length, &masked);
    write_out(run, &masked);
}

/* A handshake may have secrets that are too short to search for, so it is written as in the
 * receipt. */
static void write_held_piece(struct run *run, enum stream stream, const char *bytes, size_t length)
{
    const struct handshake_state *state = &run->shared->handshake;
    const char *line = state->length ? memmem(bytes, length, state->line, state->length) : NULL;
    AUTO_BUF text = {0};
    buf_add(&text, bytes, line ? (size_t)(line - bytes) : length);
    if (line) {
        handshake_describe(&run->handshake, &(struct json_writer){.out = &text}, NULL);
        buf_add(&text, line + state->length, length - (size_t)(line - bytes) - state->length);
    }
    write_piece(run, stream, buf_text(&text), text.length);
}

static void write_held(struct run *run)
{
    struct buf *held = &run->log->held;
    struct piece piece;
    for (size_t at = 0; at < held->length; at += sizeof piece + piece.length) {
        memcpy(&piece, held->data + at, sizeof piece);
        write_held_piece(run, piece.stream, held->data + at + sizeof piece, piece.length);
    }
    buf_free(held);
}

/* Passes on the first `length` bytes that the stream has gathered. */
static void pass_on(struct run *run, enum stream stream, size_t length)
{
    struct helper_log *log = run->log;
    struct buf *unfinished = &log->unfinished[stream];
    if (length == 0)
        return;
    if (log->held.length > LONGEST_QUEUE)
        write_held(run);
    if (log->awaits_handshake) {
        buf_add(&log->held, &(struct piece){stream, length}, sizeof(struct piece));
        buf_add(&log->held, unfinished->data, length);
    } else {
        write_piece(run, stream, unfinished->data, length);
    }
    buf_consume(unfinished, length);
}

void helper_log_feed(struct run *run, enum stream stream, const char *bytes, size_t length)
{
    struct buf *unfinished = &run->log->unfinished[stream];
    if (length == 0 || run->log->file.failure)
        return;
    buf_add(unfinished, bytes, length);
    const char *end = memrchr(bytes, '\n', length);
    if (end)
        pass_on(run, stream, unfinished->length - (size_t)(bytes + length - 1 - end));
    else if (unfinished->length > LONGEST_LINE)
        pass_on(run, stream, unfinished->length);
}

void helper_log_watch(struct helper_log *log, struct loop *loop)
{
    if (log->file.pending.length > 0)
        loop_watch(loop, log->file.fd, POLLOUT, flush, &log->file);
}

void helper_log_settle(struct run *run)
{
    if (run->log->awaits_handshake && run->handshake.object) {
        write_held(run);
        run->log->awaits_handshake = false;
    }
}

void helper_log_finish(struct run *run)
{
    struct helper_log *log = run->log;
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
        pass_on(run, stream, log->unfinished[stream].length);
    write_held(run);
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        AUTO_BUF rest = {0};
        mask_stream_finish(log->masks[stream], &rest);
        write_out(run, &rest);
    }
}

void helper_log_drain(struct helper_log *log)
{
    struct outlet *file = &log->file;
    usec_t deadline = clock_after(READER_TIMEOUT);
    while (file->pending.length > 0 && clock_now() < deadline &&
           fd_wait(file->fd, POLLOUT, deadline))
        flush(file, POLLOUT);
    if (file->pending.length > 0)
        outlet_break(file, ENOBUFS);
}

int helper_log_take_failure(struct helper_log *log)
{
    if (log->failure_taken || !log->file.failure)
        return 0;
    log->failure_taken = true;
    return log->file.failure;
}

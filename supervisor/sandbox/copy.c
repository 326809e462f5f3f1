#include "supervisor/sandbox/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "helper/process/signals.h"
#include "helper/tar/pack.h"
#include "helper/tar/staged.h"
#include "supervisor/sandbox/copy_progress.h"

#define PIPE_BYTES (1 << 20)
#define MESSAGE_BYTES 512

/* For each half to remove the file that it was writing. */
#define TIDY_TIMEOUT (2 * SECOND)

/* A process that does one half of the copy. */
struct half {
    struct child_call call;
    int result;
    struct error error;
};

struct transfer {
    struct copy *copy;
    struct half here;
    struct half there;
    int archive[2];
    int messages[2]; /* the tool's stderr */
    struct buf message;
};

void copy_free(struct copy *copy)
{
    free(copy->here);
    free(copy->there);
    tar_destination_close(&copy->destination);
}

static bool is_stream(const struct copy *copy)
{
    return text_equal(copy->here, COPY_STREAM);
}

int copy_open(struct copy *copy, struct error *error)
{
    struct stat status;
    if (is_stream(copy))
        return 0;
    if (copy->is_outward)
        return tar_destination_open(&copy->destination, copy->here, error);
    return stat(copy->here, &status) < 0 ? error_from_errno(error, "cannot read %s", copy->here)
                                         : 0;
}

/* What the source is called in a folder that it is copied to. To be freed. */
static char *name_of(const char *source)
{
    AUTO_TEXTS parts = {0};
    texts_split(&parts, source, "/");
    const char *last = parts.count > 0 ? parts.items[parts.count - 1] : ".";
    return text_copy(text_equal(last, "..") ? "." : last);
}

static int work_here(struct transfer *transfer, struct error *error)
{
    const struct copy *copy = transfer->copy;
    AUTO_FREE char *name = name_of(copy->there);
    fd_close(&transfer->archive[copy->is_outward ? 1 : 0]);
    fd_close(&transfer->messages[1]);
    signals_reset(false);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    staged_handle_signals();
    copy_progress_begin(copy->progress_fd);
    int result =
        copy->is_outward
            ? tar_unpack(transfer->archive[0], &copy->destination, name, copy_progress_add, error)
            : tar_pack(copy->here, transfer->archive[1], copy_progress_add, error);
    copy_progress_end();
    return result;
}

static int work_there(struct transfer *transfer, struct error *error)
{
    const struct copy *copy = transfer->copy;
    AUTO_FREE char *name = name_of(copy->here);
    char *tool = is_stream(copy) ? (copy->is_outward ? "read" : "write")
                                 : (copy->is_outward ? "pack" : "unpack");
    int used = copy->is_outward ? STDOUT_FILENO : STDIN_FILENO;
    fd_nullify(copy->is_outward ? STDIN_FILENO : STDOUT_FILENO);
    /* What fd_nullify() leaves would be closed by exec. */
    fcntl(copy->is_outward ? STDIN_FILENO : STDOUT_FILENO, F_SETFD, 0);
    if ((!is_stream(copy) && dup2(transfer->archive[used], used) < 0) ||
        dup2(transfer->messages[1], STDERR_FILENO) < 0)
        return error_from_errno(error, "cannot set a copy up");
    fd_close(&transfer->archive[0]);
    fd_close(&transfer->archive[1]);
    fd_close(&transfer->messages[1]);
    /* The commands' directory may be what is being copied in. */
    return copy->run_tool(copy->context, (char *[]){tool, copy->there, name, NULL},
                          copy->there[0] == '/' ? "/" : NULL, error);
}

/* In a session of its own, it gets no signal that was meant for a command. */
static void start(struct transfer *transfer, struct half *half,
                  int (*work)(struct transfer *transfer, struct error *error))
{
    half->result = child_call_fork(&half->call, &half->error);
    if (half->result != 0)
        return;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd_close(&transfer->messages[0]);
    child_call_reply(&half->call, work(transfer, &half->error), &half->error);
    _exit(EXIT_SUCCESS);
}

static void finish(struct half *half)
{
    if (half->call.fd < 0)
        return;
    error_set(&half->error, EINTR, "the copy was interrupted");
    half->result = child_call_result(&half->call, -EINTR, &half->error);
    child_call_kill(&half->call, clock_after(TIDY_TIMEOUT));
    child_call_close(&half->call);
}

static void give_up(struct transfer *transfer)
{
    struct half *halves[] = {&transfer->here, &transfer->there};
    usec_t deadline = clock_after(TIDY_TIMEOUT);
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        if (halves[i]->call.fd >= 0)
            kill(halves[i]->call.pid, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        if (halves[i]->call.fd >= 0)
            fd_wait(halves[i]->call.fd, POLLIN, deadline);
        finish(halves[i]);
    }
}

static void read_message(struct transfer *transfer)
{
    char bytes[MESSAGE_BYTES];
    ssize_t count = fd_read(transfer->messages[0], bytes, sizeof bytes);
    if (count <= 0)
        fd_close(&transfer->messages[0]);
    else if (transfer->message.length < MESSAGE_BYTES)
        buf_add(&transfer->message, bytes, (size_t)count);
}

static int await_halves(struct transfer *transfer, struct error *error)
{
    const struct copy *copy = transfer->copy;
    while (transfer->here.call.fd >= 0 || transfer->there.call.fd >= 0) {
        struct pollfd watched[] = {{transfer->messages[0], POLLIN, 0},
                                   {transfer->here.call.fd, POLLIN, 0},
                                   {transfer->there.call.fd, POLLIN, 0},
                                   {copy->interrupt, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), clock_poll_timeout(copy->deadline));
        if (watched[0].revents)
            read_message(transfer);
        if (watched[1].revents)
            finish(&transfer->here);
        if (watched[2].revents)
            finish(&transfer->there);
        if (watched[3].revents || clock_now() >= copy->deadline) {
            give_up(transfer);
            return watched[3].revents
                       ? error_set(error, EINTR, "the copy of %s was interrupted", copy->there)
                       : error_set(error, ETIMEDOUT, "the copy of %s took too long", copy->there);
        }
    }
    return 0;
}

/* The status is the sandbox's word, so it may not stand for a code that is custody's to give. */
static int explain_status(const struct transfer *transfer, int status, struct error *error)
{
    const struct copy *copy = transfer->copy;
    int code = status >= 124 || status == ENOLINK ? EIO : status;
    const char *message = buf_text(&transfer->message);
    int length = (int)strcspn(message, "\n");
    if (length > 0)
        return error_set(error, code, "in the sandbox: %.*s", length, message);
    if (status > 128)
        return error_set(error, status == 128 + SIGPIPE ? EPIPE : code,
                         "the copy of %s was ended by %s", copy->there,
                         signal_name(status - 128).text);
    return error_set(error, code, "in the sandbox: cannot %s %s: %s",
                     copy->is_outward ? "read" : "write", copy->there, strerror(code));
}

/* When one half fails, the other finds its pipe closed, which explains nothing. */
static int conclude(struct transfer *transfer, struct error *error)
{
    struct half *here = &transfer->here;
    struct half *there = &transfer->there;
    if (there->result > 0)
        there->result = explain_status(transfer, there->result, &there->error);
    bool is_consequence = here->result == -EPIPE || here->result == -ENODATA;
    const struct half *cause =
        here->result == 0 || (is_consequence && there->result < 0) ? there : here;
    if (cause->result < 0)
        *error = cause->error;
    return cause->result;
}

int copy_run(struct copy *copy, struct error *error)
{
    struct transfer transfer = {.copy = copy,
                                .here.call = CHILD_CALL_NONE,
                                .there.call = CHILD_CALL_NONE,
                                .archive = {-1, -1},
                                .messages = {-1, -1}};
    int result = 0;
    if (pipe2(transfer.archive, O_CLOEXEC) < 0 || pipe2(transfer.messages, O_CLOEXEC) < 0)
        result = error_from_errno(error, "cannot make a pipe");
    if (result == 0 && !is_stream(copy)) {
        fcntl(transfer.archive[0], F_SETPIPE_SZ, PIPE_BYTES);
        start(&transfer, &transfer.here, work_here);
    }
    if (result == 0)
        start(&transfer, &transfer.there, work_there);
    fd_close(&transfer.archive[0]);
    fd_close(&transfer.archive[1]);
    fd_close(&transfer.messages[1]);
    if (result == 0)
        result = await_halves(&transfer, error);
    if (result == 0)
        result = conclude(&transfer, error);
    fd_close(&transfer.messages[0]);
    buf_free(&transfer.message);
    return result;
}

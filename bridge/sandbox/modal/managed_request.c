#include "bridge/sandbox/modal/managed_request.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/base64.h"
#include "helper/base/fd.h"
#include "helper/base/utf8.h"

#define PIECE 65536
#define SILENT_WAIT (2 * SECOND)
#define PIDFD_SNAPSHOT (100 * MILLISECOND)

void managed_request_free(struct managed_request *request)
{
    buf_free(&request->line);
    buf_free(&request->input);
}

static void tell_of_waiting(const struct sandbox *sandbox)
{
    struct sandbox speaker = *sandbox;
    speaker.progress_fd = STDERR_FILENO;
    sandbox_tell(&speaker, "waiting for the end of stdin, which the tool gateway takes only whole "
                           "(</dev/null avoids this)");
}

static int read_input(const struct sandbox *sandbox, const _Atomic unsigned char *signal,
                      struct buf *input, struct error *error)
{
    if (isatty(STDIN_FILENO))
        return 0;
    size_t most = input->length + MANAGED_INPUT_LIMIT;
    for (usec_t tell_at = clock_after(SILENT_WAIT); !*signal;) {
        if (clock_now() >= tell_at) {
            tell_of_waiting(sandbox);
            tell_at = NEVER;
        }
        if (!fd_wait(STDIN_FILENO, POLLIN, clock_after(PIDFD_SNAPSHOT)))
            continue;
        ssize_t count = fd_read(STDIN_FILENO, buf_reserve(input, PIECE), PIECE);
        if (count == 0 || count == -EBADF)
            return 0;
        if (count < 0 && count != -EAGAIN)
            return error_set(error, EIO, "cannot read stdin: %s", strerror((int)-count));
        buf_resize(input, input->length + (count > 0 ? (size_t)count : 0));
        if (input->length > most)
            return error_set(error, EFBIG,
                             "the tool gateway takes stdin in one piece, of at most %zu MiB (have "
                             "the command fetch it, or use --mode direct)",
                             MANAGED_INPUT_LIMIT >> 20);
    }
    return -EINTR;
}

/* The line will be in an argv, so variables go before the input, but for the run's id. */
static int add_variables(struct managed_request *request, const struct sandbox *sandbox,
                         const struct texts *environment, struct error *error)
{
    AUTO_TEXTS hidden = {0};
    for (size_t i = 0; i < environment->count; i++) {
        if (text_equal(text_after(environment->items[i], "CUSTODY_RUN="), sandbox->run))
            buf_format(&request->line, "%s", environment->items[i]);
        else
            texts_add(&hidden, environment->items[i]);
    }
    AUTO_BUF exports = {0};
    int result = exports_add(&exports, &hidden, error);
    if (result == 0 && exports.length > 0) {
        AUTO_FREE char *escaped = shell_escape(exports.data);
        buf_format(&request->input, "%s\n", escaped);
    }
    return result;
}

/* JSON can spell a NUL, but a shell on the way would drop it. */
static bool encode_unless_text(struct buf *input)
{
    if (strlen(buf_text(input)) == input->length && utf8_is_valid(buf_text(input), input->length))
        return false;
    AUTO_BUF plain = *input;
    *input = (struct buf){0};
    base64_encode(input, plain.data, plain.length);
    return true;
}

int managed_request_make(struct managed_request *request, const struct sandbox *sandbox,
                         const struct sandbox_command *command, const _Atomic unsigned char *signal,
                         struct error *error)
{
    int result = add_variables(request, sandbox, command->environment, error);
    bool has_exports = request->input.length > 0;
    if (result == 0)
        result = read_input(sandbox, signal, &request->input, error);
    if (result < 0)
        return result;
    bool is_encoded = encode_unless_text(&request->input);

    AUTO_TEXTS argv = {0};
    shell_wrap(command, &argv);
    shell_make_text(&argv);
    AUTO_BUF prelude = {0};
    if (is_encoded)
        buf_format(&prelude, "%s; ", modal_decode_input_script);
    if (has_exports)
        buf_format(&prelude, "%s; ", modal_take_exports_script);
    buf_add_text(&prelude, "exec \"$@\"");
    if (is_encoded || has_exports)
        shell_put_first(&argv, prelude.data);
    exports_add_words(&request->line, &argv);
    if (request->input.length == 0)
        buf_add_text(&request->line, " </dev/null");
    return 0;
}

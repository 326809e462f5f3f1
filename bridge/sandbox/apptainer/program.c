#include "bridge/sandbox/apptainer/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "bridge/sandbox/apptainer/words.h"
#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/inside/link.h"
#include "bridge/sandbox/inside/static_program.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/socket.h"
#include "helper/tree/coprocess.h"

#define TIMEOUT (30 * SECOND)
/* Starting may mean pulling an image and converting it. */
#define START_TIMEOUT (1800 * SECOND)
#define SAID_LIMIT (1 << 20)
#define COMPLAINT_LIMIT 65536

/* A script's last line when it has succeeded. */
#define DONE "custody-done"
/* The same when it has failed, from a shell that stays. */
#define FAILED "custody-failed"

static const char *const places[] = {"HOME", "APPTAINER_CONFIGDIR", "SINGULARITY_CONFIGDIR"};

int apptainer_locate(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *program = path_find_program("apptainer");
    if (!program)
        program = path_find_program("singularity");
    if (!program)
        return error_set(error, ENOENT,
                         "neither apptainer nor singularity is on PATH (install Apptainer from "
                         "your distribution or conda-forge)");
    sandbox_set(sandbox, "program", program);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        sandbox_set(sandbox, places[i], getenv(places[i]));
    return 0;
}

void apptainer_environment(const struct sandbox *sandbox, struct texts *environment)
{
    environment_inherit(environment);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        environment_set(environment, places[i], sandbox_get(sandbox, places[i]));
}

static int await_done(int stream, int interrupt, usec_t timeout, struct buf *said,
                      struct error *error)
{
    for (usec_t deadline = clock_after(timeout); said->length < SAID_LIMIT;) {
        struct pollfd watched[] = {{stream, POLLIN, 0}, {interrupt, POLLIN, 0}};
        if (poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline)) == 0)
            return error_set(error, ETIMEDOUT, "no answer in %ds", (int)(timeout / SECOND));
        if (watched[1].revents)
            return error_set(error, EINTR, "interrupted");
        char bytes[4096];
        ssize_t count = fd_read(stream, bytes, sizeof bytes);
        if (count <= 0)
            break;
        buf_add(said, bytes, (size_t)count);
        if (strstr(said->data, FAILED "\n"))
            break;
        const char *done = strstr(said->data, DONE "\n");
        if (done) {
            buf_resize(said, (size_t)(done - said->data));
            return 0;
        }
    }
    return error_set(error, EIO, "it failed");
}

/* The first fatal line has the cause; those after it only say that the starter failed. */
static void explain(int stderr_fd, struct error *error)
{
    AUTO_BUF said = {0};
    AUTO_TEXTS lines = {0};
    file_read_fd(stderr_fd, COMPLAINT_LIMIT, &said);
    texts_split(&lines, buf_text(&said), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *fatal = text_after(lines.items[i], "FATAL:");
        if (i > 0 && strstr(lines.items[i], "while executing starter"))
            break;
        error_set(error, EIO, "%s", fatal ? fatal + strspn(fatal, " ") : lines.items[i]);
        if (fatal)
            break;
    }
}

static int conclude(int result, int stderr_fd, struct error *error)
{
    if (result == -EIO)
        explain(stderr_fd, error);
    return result < 0 ? error_set(error, -result, "apptainer: %s", error->text) : 0;
}

/* With `stays`, a script that succeeds is left on its coprocess, and its stdin is left open. */
static int run(const struct sandbox *sandbox, const char *script, const struct texts *words,
               bool stays, struct buf *said, struct error *error)
{
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    texts_split(&argv, "/bin/sh -c", " ");
    texts_adopt(&argv, text_format("(%s) </dev/null && echo " DONE " && read -r line", script));
    texts_add(&argv, sandbox_get(sandbox, "program"));
    for (size_t i = 0; i < words->count; i++)
        texts_add(&argv, words->items[i]);
    apptainer_environment(sandbox, &environment);
    struct coprocess coprocess;
    struct tethered program = {.argv = argv.items, .environment = &environment};
    struct coprocess_ends ends;
    if (coprocess_open(&coprocess, program, &ends, error) < 0)
        return -ECHILD;
    AUTO_CLOSE int ours = ends.stream;
    AUTO_CLOSE int heard = ends.stderr_fd;
    /* Only a start is given up when the run is ending: the rest is needed to clear up after it. */
    int result = stays ? await_done(ours, sandbox->interrupt, START_TIMEOUT, said, error)
                       : await_done(ours, -1, TIMEOUT, said, error);
    if (result == 0 && stays) {
        fd_take(&ours);
        return 0;
    }
    coprocess_stop(&coprocess);
    return conclude(result, heard, error);
}

int apptainer_ask(const struct sandbox *sandbox, const char *script, struct buf *said,
                  struct error *error)
{
    AUTO_TEXTS words = {0};
    texts_add(&words, sandbox->name ? sandbox->name : "");
    return run(sandbox, script, &words, false, said, error);
}

/* The program with `words`, for the detached shell, whose environment is the run's. */
static void add_command(struct buf *script, const struct sandbox *sandbox,
                        const struct texts *words)
{
    AUTO_TEXTS command = {0};
    texts_add(&command, "env");
    for (size_t i = 0; i < COUNT_OF(places); i++)
        texts_adopt(&command, text_format("-u%s", places[i]));
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (sandbox_get(sandbox, places[i]))
            texts_adopt(&command, text_format("%s=%s", places[i], sandbox_get(sandbox, places[i])));
    texts_add(&command, sandbox_get(sandbox, "program"));
    exports_add_words(script, &command);
    exports_add_words(script, words);
}

static int start_outside(const struct sandbox *sandbox, const struct texts *words,
                         struct error *error)
{
    const struct coprocess_ends *ends = &sandbox->detached_shell->ends;
    AUTO_BUF script = {0};
    AUTO_BUF said = {0};
    add_command(&script, sandbox, words);
    buf_add_text(&script, " </dev/null >&2 && echo " DONE " || echo " FAILED "\n");
    send(ends->stream, script.data, script.length, MSG_NOSIGNAL);
    int result = await_done(ends->stream, sandbox->interrupt, START_TIMEOUT, &said, error);
    return conclude(result, ends->stderr_fd, error);
}

int apptainer_start(const struct sandbox *sandbox, const struct texts *words, struct error *error)
{
    if (sandbox->role == SANDBOX_SHARED)
        return start_outside(sandbox, words, error);
    AUTO_BUF said = {0};
    return run(sandbox, "exec \"$0\" \"$@\" >&2", words, true, &said, error);
}

/* What finished commands leave in a shared instance stays below `custody inside`, so that is born
 * outside the run too. The subshell is a parent that outlasts the detached shell's dismissal, and
 * that shell lets go of the stream, so that its end shows. Returns the stream. */
static int enter_from_outside(const struct sandbox *sandbox, const struct texts *words,
                              struct error *error)
{
    int stream = sandbox->detached_shell->ends.stream;
    AUTO_BUF script = {0};
    AUTO_BUF line = {0};
    buf_add_text(&script, "echo " DONE "; exec 3<&0; (");
    add_command(&script, sandbox, words);
    buf_add_text(&script, "; exit) <&3 3<&- 2>/dev/null & exec sleep 3600 <&- >&- 3<&-\n");
    send(stream, script.data, script.length, MSG_NOSIGNAL);
    if (socket_read_line(stream, sizeof DONE + 1, clock_after(TIMEOUT), &line) < 0)
        return error_set(error, EIO, "the process that was to enter the instance has ended");
    int copy = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? error_from_errno(error, "cannot copy a descriptor") : copy;
}

/* Returns the stream of a coprocess, which stays for as long as this process does. */
static int enter(const struct sandbox *sandbox, const struct texts *words, struct error *error)
{
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    texts_add(&argv, sandbox_get(sandbox, "program"));
    for (size_t i = 0; i < words->count; i++)
        texts_add(&argv, words->items[i]);
    apptainer_environment(sandbox, &environment);
    struct tethered program = {.argv = argv.items, .environment = &environment};
    struct coprocess_ends ends;
    return coprocess_open(&(struct coprocess){0}, program, &ends, error) < 0 ? -ECHILD
                                                                             : ends.stream;
}

int apptainer_link(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *program = static_program_path();
    if (!program)
        return 0;
    bool is_shared = sandbox->role == SANDBOX_SHARED;
    AUTO_TEXTS words = {0};
    apptainer_words_to_run(sandbox, APPTAINER_STATIC, "inside", &words);
    AUTO_CLOSE int fd = (is_shared ? enter_from_outside : enter)(sandbox, &words, error);
    if (fd < 0)
        return fd;
    struct link_stream stream = {.fd = fd, .is_shared = is_shared, .start_timeout = TIMEOUT};
    sandbox->link = link_start(&stream, sandbox->interrupt, error);
    if (sandbox->link || error->code == ENOEXEC)
        return 0;
    return error_set(error, EIO, "apptainer: %s", error->text);
}

int apptainer_list(const struct sandbox *sandbox, struct json **listing,
                   const struct json **instance, struct error *error)
{
    AUTO_BUF said = {0};
    if (apptainer_ask(sandbox, "\"$0\" --silent instance list --json \"$1\"", &said, error) < 0)
        return -EIO;
    if (json_parse(buf_text(&said), said.length, listing, error) < 0 ||
        !json_is(json_get(*listing, "instances"), JSON_ARRAY))
        return error_set(error, EPROTO, "apptainer: its list of instances cannot be read");
    *instance = json_first(json_get(*listing, "instances"));
    while (*instance && !text_equal(json_text(json_get(*instance, "instance")), sandbox->name))
        *instance = (*instance)->next;
    return 0;
}

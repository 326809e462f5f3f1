#include "bridge/docker/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "bridge/docker/ssh_address.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/tree/coprocess.h"

#define COMPLAINT_LIMIT 65536

/* ssh may close its stream a moment before it says why. */
#define LAST_WORDS_TIMEOUT (500 * MILLISECOND)

struct ssh_login {
    struct coprocess coprocess;
    int stderr_fd; /* -1 once they have been read */
    char *last_words;
};

static char *remote_command(const char *socket)
{
    struct buf command = {0};
    buf_add_text(&command, "docker ");
    if (socket) {
        AUTO_FREE char *option = text_format("--host=unix://%s", socket);
        quote_shell(&command, option);
        buf_add_byte(&command, ' ');
    }
    buf_add_text(&command, "system dial-stdio");
    return buf_take(&command);
}

static void compose_command(const struct ssh_address *address, struct texts *argv)
{
    static const char *const settings[] = {
        "BatchMode=yes",
        "ConnectTimeout=30",
        /* A master that is running already is used. One started here would take others' sessions
         * down with it. */
        "ControlMaster=no",
        /* These are meant for the user's own logins to that host. */
        "ClearAllForwardings=yes",
        "PermitLocalCommand=no",
        "RemoteCommand=none",
        "RequestTTY=no",
        "LogLevel=ERROR",
    };
    texts_add(argv, "ssh");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        texts_add_option(argv, "-o", settings[i]);
    texts_add_option(argv, "-l", address->user);
    texts_add_option(argv, "-p", address->port);
    texts_add_option(argv, "--", address->host);
    texts_adopt(argv, remote_command(address->socket));
}

static int start_ssh(const char *host, struct tethered program, struct coprocess *coprocess,
                     struct error *cause)
{
    AUTO_SSH_ADDRESS address = {0};
    if (!ssh_address_parse(&address, host))
        return error_set(cause, EINVAL, "that is not an ssh address");
    AUTO_TEXTS argv = {0};
    compose_command(&address, &argv);
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    /* BatchMode does not reach the ssh that goes to a jump host. */
    environment_set(&environment, "SSH_ASKPASS_REQUIRE", "never");
    program.argv = argv.items;
    program.environment = &environment;
    return coprocess_start(coprocess, &program, cause);
}

static void end_login(struct ssh_login *login)
{
    coprocess_stop(&login->coprocess);
    fd_close(&login->stderr_fd);
    free(login->last_words);
}

/* An engine that hangs up after each reply would otherwise use up our descriptors. */
static void drop_ended(struct ssh_logins *logins)
{
    size_t kept = 0;
    for (size_t i = 0; i < logins->count; i++) {
        if (coprocess_has_ended(&logins->items[i].coprocess))
            end_login(&logins->items[i]);
        else
            logins->items[kept++] = logins->items[i];
    }
    logins->count = kept;
}

int ssh_log_in(struct ssh_logins *logins, int stream, struct error *cause)
{
    drop_ended(logins);
    int stderr_fd[2];
    /* Nobody reads it until something fails, so it must not make ssh wait. */
    if (pipe2(stderr_fd, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(cause, "cannot make a pipe");
    AUTO_CLOSE int heard = stderr_fd[0];
    AUTO_CLOSE int said = stderr_fd[1];

    struct coprocess coprocess;
    struct tethered program = {.stream = stream, .stderr_fd = said};
    int result = start_ssh(logins->endpoint->host, program, &coprocess, cause);
    if (result < 0)
        return result;
    logins->items = memory_resize(logins->items, logins->count + 1, sizeof *logins->items);
    logins->items[logins->count++] = (struct ssh_login){coprocess, fd_take(&heard), NULL};
    return 0;
}

static char *read_last_line(int fd)
{
    AUTO_BUF said = {0};
    char bytes[4096];
    usec_t deadline = clock_after(LAST_WORDS_TIMEOUT);
    while (said.length < COMPLAINT_LIMIT && fd_wait(fd, POLLIN, deadline)) {
        ssize_t count = fd_read(fd, bytes, sizeof bytes);
        if (count <= 0)
            break;
        buf_add(&said, bytes, (size_t)count);
    }
    AUTO_TEXTS lines = {0};
    texts_split(&lines, buf_text(&said), "\r\n");
    return lines.count ? text_copy(lines.items[lines.count - 1]) : NULL;
}

void ssh_explain(struct ssh_logins *logins, struct error *cause)
{
    if (logins->count == 0)
        return;
    struct ssh_login *login = &logins->items[logins->count - 1];
    if (login->stderr_fd >= 0)
        login->last_words = read_last_line(login->stderr_fd);
    fd_close(&login->stderr_fd);
    if (login->last_words)
        error_set(cause, EIO, "%s", login->last_words);
}

void ssh_logins_end(struct ssh_logins *logins)
{
    for (size_t i = 0; i < logins->count; i++)
        end_login(&logins->items[i]);
    free(logins->items);
    *logins = (struct ssh_logins){.endpoint = logins->endpoint};
}

#include "bridge/sandbox/docker/first.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/exports.h"
#include "helper/base/fd.h"
#include "helper/base/random.h"

/* A shell reads a byte at a time, so past this an exec is quicker. It also fits a socket's buffer.
 */
#define LONGEST_LINE 32768

/* A trap cuts a read short too. */
#define READ_TO_THE_END(action)                                                                    \
    "trap '' HUP INT QUIT TERM; trap 'woken=1; kill -STOP -1' USR1; "                              \
    "trap 'woken=1; kill -CONT -1' USR2; "                                                         \
    "while woken=; read -r line || [ -n \"$woken\" ]; do " action "; done"

/* While the shell waits for the command, a second one reads in its place. */
#define HAND_OVER_INPUT                                                                            \
    "exec 4<&0 </dev/null; { trap '' USR1 USR2; while read -r line; do :; done; kill -9 $$; } "    \
    "<&4 >/dev/null 2>&1 & exec 4<&-; "

bool first_has_input(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISCHR(status.st_mode))
        return status.st_rdev != makedev(1, 3); /* /dev/null */
    return fd_wait(STDIN_FILENO, POLLIN, 0) != POLLHUP;
}

/* The two shells would count against --pids, and --set may have replaced them. */
static bool may_run_command(const struct sandbox *sandbox)
{
    return sandbox->has_one_command && sandbox->role == SANDBOX_OWN && !sandbox->settings->pids &&
           sandbox->settings->extras.count == 0 && !sandbox_get(sandbox, "podman");
}

const char *first_script(const struct sandbox *sandbox)
{
    if (may_run_command(sandbox))
        return READ_TO_THE_END("[ -z \"$line\" ] || eval \"$(printf %b \"$line\")\"");
    return READ_TO_THE_END(":");
}

/* The connection is left open. The engine closes the container's stdin when it goes. */
static int attach(struct sandbox *sandbox, struct error *error)
{
    static struct link link;
    static struct raw raw = {.fd = -1};
    link_resume(&link, sandbox);
    AUTO_FREE char *path = text_format("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1",
                                       sandbox_get(sandbox, "id"));
    sandbox->state = &raw;
    return raw_post(&raw, &link, path, RAW_UPGRADE, "", error);
}

int first_attach(struct sandbox *sandbox, const struct link *link, struct error *error)
{
    if (may_run_command(sandbox) && docker_endpoint_socket(&link->endpoint) && !first_has_input())
        return attach(sandbox, error);
    return raw_apart(sandbox, attach, true, error);
}

bool first_dismiss(const struct sandbox *sandbox)
{
    const struct raw *raw = sandbox->state;
    return raw && raw->fd >= 0 && shutdown(raw->fd, SHUT_WR) == 0;
}

char *first_token(void)
{
    AUTO_FREE char *digits = random_hex(16);
    return text_format("\036%s", digits);
}

char *first_escape(const char *text)
{
    struct buf line = {0};
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        buf_format(&line, *byte < ' ' || *byte > '~' || *byte == '\\' ? "\\0%03o" : "%c", *byte);
    return buf_take(&line);
}

bool first_send(const struct sandbox *sandbox, const struct texts *argv,
                const struct texts *environment, const char *token)
{
    const struct raw *raw = sandbox->state;
    AUTO_BUF script = {0};
    buf_add_text(&script, HAND_OVER_INPUT "start() { cd " WORKSPACE " || exit 125; unset OLDPWD\n");
    if (!raw || exports_add(&script, environment, &(struct error){0}) < 0)
        return false;
    buf_add_text(&script, "exec");
    exports_add_words(&script, argv);
    buf_format(&script, "; }; %s for fd in 1 3; do printf %s%%03d $status >&$fd; done; wait",
               FIRST_RUN_AND_TELL("start"), token);
    AUTO_FREE char *escaped = first_escape(script.data);
    AUTO_FREE char *line = text_format("%s\n", escaped);
    if (strlen(line) > LONGEST_LINE)
        return false;
    fd_write_all(raw->fd, line, strlen(line));
    return true;
}

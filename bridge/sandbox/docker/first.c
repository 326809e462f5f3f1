#include "bridge/sandbox/docker/first.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "bridge/sandbox/docker/apart.h"
#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/random.h"

/* A shell reads a byte at a time, so past this an exec is quicker. It also fits a socket's buffer.
 */
#define LONGEST_LINE 32768

/* A trap cuts a read short too. */
#define READ_TO_THE_END                                                                            \
    "trap '' HUP INT QUIT TERM; trap 'woken=1; kill -STOP -1' USR1; "                              \
    "trap 'woken=1; kill -CONT -1' USR2; "                                                         \
    "while woken=; read -r line || [ -n \"$woken\" ]; do :; done"

/* The engine takes longer to pass on the end of the input than a line. */
#define DISMISSAL "end"

/* While the shell waits for the command, a second one reads in its place. */
#define HAND_OVER_INPUT                                                                            \
    "exec 4<&0 </dev/null; { trap '' HUP TERM USR1 USR2; "                                         \
    "while read -r line && [ \"$line\" != " DISMISSAL " ]; do :; done; kill -9 $$; } "             \
    "<&4 >/dev/null 2>&1 & exec 4<&-; "

#define TAKE_COMMAND                                                                               \
    "cd " WORKSPACE " || exit 125; unset OLDPWD; eval \"$(printf %b \"$custody_line\")\"; "

#define TELL_THE_END "for fd in 1 3; do printf %s%03d \"$custody_token\" $status >&$fd; done; wait"

bool first_has_input(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISCHR(status.st_mode))
        return status.st_rdev != makedev(1, 3); /* /dev/null */
    return fd_wait(STDIN_FILENO, POLLIN, 0) != POLLHUP;
}

/* To be freed; NULL if the command cannot be put into one. */
static char *compose_line(const struct sandbox_command *command, const char *token)
{
    AUTO_TEXTS argv = {0};
    AUTO_BUF script = {0};
    if (exports_add(&script, command->environment, NULL) < 0)
        return NULL;
    shell_wrapper_arguments(command, &argv);
    buf_add_text(&script, "set --");
    exports_add_words(&script, &argv);
    AUTO_FREE char *escaped = shell_escape(script.data);
    return strlen(escaped) < LONGEST_LINE ? text_format("%s %s\n", token, escaped) : NULL;
}

/* The two shells would count against --pids, --set may replace them, and a store of files may have
 * to be opened to the user first. */
void first_plan(struct sandbox *sandbox, const struct docker_client *client)
{
    static struct first first = {.raw.fd = -1};
    if (!sandbox->only_command || sandbox->role != SANDBOX_OWN || sandbox->files ||
        sandbox->settings->pids || sandbox->settings->extras.count > 0 ||
        client->engine.is_podman || !docker_endpoint_socket(&client->endpoint) || first_has_input())
        return;
    first.token = random_token();
    first.line = compose_line(sandbox->only_command, first.token);
    sandbox->state = first.line ? &first : NULL;
}

/* All can see it, so the line has what is private: the token, the variables and the arguments. */
char *first_script(const struct sandbox *sandbox)
{
    if (!sandbox->state)
        return text_copy(READ_TO_THE_END);
    return text_format(
        "read -r custody_token custody_line || exit; %s" FIRST_RUN_AND_TELL("%s%s") "%s",
        HAND_OVER_INPUT, TAKE_COMMAND, shell_wrapper, TELL_THE_END);
}

/* The connection is left open. The engine closes the container's stdin when it goes. */
static int attach(struct sandbox *sandbox, struct error *error)
{
    static struct docker_client client;
    static struct raw raw = {.fd = -1};
    struct first *first = sandbox->state;
    docker_client_resume(&client, sandbox);
    AUTO_FREE char *path = text_format("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1",
                                       sandbox_get(sandbox, "id"));
    return docker_client_post(&client, path, LINK_UPGRADE, "", first ? &first->raw : &raw, error);
}

int first_attach(struct sandbox *sandbox, struct error *error)
{
    struct first *first = sandbox->state;
    if (!first)
        return apart_run(sandbox, attach, true, error);
    if (attach(sandbox, error) < 0)
        return -EIO;
    if (fd_write_all(first->raw.fd, first->line, strlen(first->line)) < 0)
        return error_from_errno(error, "cannot send the command to the container");
    first->has_line = true;
    return 0;
}

bool first_dismiss(const struct sandbox *sandbox)
{
    const struct first *first = sandbox->state;
    if (!first || first->raw.fd < 0)
        return false;
    /* A dismissal would complete a line that was cut short. */
    if (!first->has_line)
        return shutdown(first->raw.fd, SHUT_WR) == 0;
    return send(first->raw.fd, DISMISSAL "\n", strlen(DISMISSAL "\n"),
                MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

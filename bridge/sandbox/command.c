#include "bridge/sandbox/command.h"

#include <unistd.h>

#include "bridge/sandbox/runner/client.h"
#include "bridge/sandbox/tools/tools.h"
#include "helper/base/fd.h"

/* See shell_wrap(). */
#define STATUS_NO_DIRECTORY 125

bool sandbox_has_runners(const struct sandbox *sandbox)
{
    return sandbox->link || sandbox->backend->is_local;
}

static int refuse(const struct sandbox *sandbox, const char *option, struct error *error)
{
    return error_set(error, ENOTSUP, "%s needs custody-static, which this %s sandbox cannot run",
                     option, sandbox->backend_name);
}

int sandbox_probe(struct sandbox *sandbox, const struct sandbox_command *like, struct error *error)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    AUTO_TEXTS argv = {0};
    texts_split(&argv, "/bin/sh -c :", " ");
    struct sandbox_command probe = *like;
    probe.argv = argv.items;
    probe.linger = 0;
    return sandbox->backend->exec(sandbox, &probe, error);
}

/* Only a second command can tell the wrapper's status from the same status of the command's. */
static int exec_in_directory(struct sandbox *sandbox, const struct sandbox_command *command,
                             struct error *error)
{
    int status = sandbox->backend->exec(sandbox, command, error);
    if (status != STATUS_NO_DIRECTORY || !command->directory)
        return status;
    if (sandbox_probe(sandbox, command, error) != STATUS_NO_DIRECTORY)
        return status;
    return error_set(error, ENOENT, "cannot enter the directory %s", command->directory);
}

static int run_without_link(struct sandbox *sandbox, const struct sandbox_command *command,
                            struct error *error)
{
    if (command->has_terminal)
        return refuse(sandbox, "--tty", error);
    if (command->user && !text_equal(command->user, sandbox->settings->user))
        return refuse(sandbox, "a --user for one command", error);
    return command->is_tool ? tool_fallback(sandbox, command, error)
                            : exec_in_directory(sandbox, command, error);
}

int sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    if (!sandbox_has_runners(sandbox))
        return run_without_link(sandbox, command, error);
    if (sandbox->link || command->user || command->has_terminal)
        return client_run(sandbox, command, -1, &(struct command_outcome){0}, error);
    return sandbox->backend->exec(sandbox, command, error);
}

#include "bridge/sandbox/command.h"

#include "bridge/sandbox/runner/client.h"
#include "bridge/sandbox/tools/tools.h"

bool sandbox_has_runners(const struct sandbox *sandbox)
{
    return sandbox->link || sandbox->backend->is_local;
}

static int refuse(const struct sandbox *sandbox, const char *option, struct error *error)
{
    return error_set(error, ENOTSUP, "%s needs custody-static, which this %s sandbox cannot run",
                     option, sandbox->backend_name);
}

static int run_without_link(struct sandbox *sandbox, const struct sandbox_command *command,
                            struct error *error)
{
    if (command->has_terminal)
        return refuse(sandbox, "--tty", error);
    if (command->user && !text_equal(command->user, sandbox->settings->user))
        return refuse(sandbox, "a --user for one command", error);
    return command->is_tool ? tool_fallback(sandbox, command, error)
                            : sandbox->backend->exec(sandbox, command, error);
}

int sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    if (!sandbox_has_runners(sandbox))
        return run_without_link(sandbox, command, error);
    if (sandbox->link || command->user || command->has_terminal)
        return client_run(sandbox, command, -1, &(struct command_outcome){0}, error);
    return sandbox->backend->exec(sandbox, command, error);
}

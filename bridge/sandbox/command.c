#include "bridge/sandbox/command.h"

int sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    return sandbox->backend->exec(sandbox, command, error);
}

#include "bridge/sandbox/tools/tools.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "bridge/sandbox/shell.h"
#include "bridge/sandbox/tools/connect.h"
#include "bridge/sandbox/tools/files.h"
#include "bridge/sandbox/tools/text_output.h"

/* Higher statuses have their usual meanings. */
#define HIGHEST_ERRNO_STATUS 123

static const struct tool *const tools[] = {
    &pack_tool, &unpack_tool, &connect_tool, &read_tool, &write_tool,
};

static const struct tool *find_tool(char *const *argv, struct error *error)
{
    size_t count = 0;
    while (argv[count + 1])
        count++;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_equal(tools[i]->name, argv[0]) && count >= tools[i]->operand_count)
            return tools[i];
    error_set(error, ENOTSUP, "custody has no tool %s with %zu operands", argv[0], count);
    return NULL;
}

int tool_main(char *const *argv)
{
    struct error error;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const struct tool *tool = find_tool(argv, &error);
    int status = tool ? tool->run(argv + 1, &error) : -ENOTSUP;
    if (status >= 0)
        return status;
    dprintf(STDERR_FILENO, "%s\n", error.text);
    return -status <= HIGHEST_ERRNO_STATUS ? -status : EIO;
}

int tool_fallback(struct sandbox *sandbox, const struct sandbox_command *command,
                  struct error *error)
{
    const struct tool *tool = find_tool(command->argv, error);
    if (!tool)
        return -ENOTSUP;
    if (!tool->fallback)
        return error_set(error, ENOTSUP, "%s needs custody-static, which this sandbox cannot run",
                         tool->feature);
    AUTO_TEXTS argv = {0};
    for (char *const *word = command->argv; *word; word++)
        texts_add(&argv, *word);
    shell_put_first(&argv, tool->fallback);
    struct sandbox_command script = *command;
    script.argv = argv.items;
    script.is_tool = false;
    return (tool->prints_base64 ? text_output_exec : sandbox->backend->exec)(sandbox, &script,
                                                                             error);
}

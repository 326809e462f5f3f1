#include "bridge/sandbox/runner/become.h"

#include <fcntl.h>
#include <unistd.h>

#include "bridge/sandbox/runner/user.h"
#include "bridge/sandbox/tools/tools.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/tree/spawn.h"

struct closing {
    const int *keep;
    size_t count;
    int listing;
};

static void close_if_own(int fd, void *context)
{
    const struct closing *closing = context;
    for (size_t i = 0; i < closing->count; i++)
        if (closing->keep[i] == fd)
            return;
    if (fd > STDERR_FILENO && fd != closing->listing && !fd_is_inherited(fd))
        close(fd);
}

void become_close_own(const int *keep, size_t count)
{
    AUTO_CLOSE int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0 ||
        fd_each_number(listing, close_if_own, &(struct closing){keep, count, listing}) < 0)
        fd_close_others(keep, count, true);
}

static int enter(const char *directory, struct texts *environment, struct error *error)
{
    if (!directory)
        return 0;
    if (chdir(directory) < 0)
        return error_from_errno(error, "cannot enter the directory %s", directory);
    AUTO_FREE char *here = environment_get(environment, "PWD") ? getcwd(NULL, 0) : NULL;
    if (here)
        environment_set(environment, "PWD", here);
    return 0;
}

static int run_tool(char *const *argv, const struct texts *environment)
{
    char **own_environment = environ;
    become_close_own(NULL, 0);
    environ = environment->items;
    int status = tool_main(argv);
    environ = own_environment;
    return status;
}

int become_command(const struct sandbox_command *command, const struct privileges *user,
                   const char *base, struct error *error)
{
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    bool needs_base = !command->directory || command->directory[0] != '/';
    if (enter(needs_base ? base : NULL, &environment, error) < 0 ||
        (user && user_become(user, &environment, error) < 0) ||
        enter(command->directory, &environment, error) < 0)
        return -error->code;
    for (size_t i = 0; i < command->environment->count; i++)
        environment_apply(&environment, command->environment->items[i]);
    if (command->is_tool)
        return run_tool(command->argv, &environment);

    struct spawn spawn = {.argv = command->argv, .environment = &environment, .keep_ignored = true};
    enum spawn_result result = spawn_execute(&spawn, error);
    sandbox_tell(&(struct sandbox){.progress_fd = STDERR_FILENO}, "%s", error->text);
    return result == SPAWN_NOT_FOUND ? 127 : 126;
}

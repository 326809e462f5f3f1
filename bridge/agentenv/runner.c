#include "bridge/agentenv/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/python.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"

#define REINSTALL "reinstall agentenv-framework, or give another runner with --agent-env"

void agentenv_runner_free(struct agentenv_runner *runner)
{
    text_replace(&runner->script, NULL);
    text_replace(&runner->python, NULL);
}

static int find_script(const char *chosen, char **script, struct error *error)
{
    const char *origin = chosen ? "--agent-env" : AGENTENV_RUNNER_VARIABLE;
    const char *named = chosen ? chosen : getenv(AGENTENV_RUNNER_VARIABLE);
    AUTO_FREE char *path = named && *named ? text_copy(named) : path_find_program("agent-env");
    if (!path)
        return error_set(error, ENOENT,
                         "there is no agent-env on PATH (install it with `pipx install "
                         "agentenv-framework`, or name it with --agent-env or %s)",
                         AGENTENV_RUNNER_VARIABLE);
    *script = realpath(path, NULL);
    if (!*script)
        return error_set(error, errno,
                         "cannot find the runner %s that %s names: %s (give the path of the "
                         "agent-env program)",
                         path, origin, strerror(errno));
    return 0;
}

static int check_readable(const char *script, struct error *error)
{
    char start[2];
    struct stat status;
    if (stat(script, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, EINVAL,
                         "cannot read the runner %s: it is not a file (give the path of the "
                         "agent-env program itself)",
                         script);
    ssize_t length = file_peek(AT_FDCWD, script, start, sizeof start);
    if (length < 0)
        return error_set(error, (int)-length, "cannot read the runner %s: %s (make it readable)",
                         script, strerror((int)-length));
    return 0;
}

static int find_python(struct agentenv_runner *runner, struct error *error)
{
    bool is_named = false;
    runner->python = python_behind(runner->script, &is_named);
    if (is_named && !path_is_program(runner->python))
        return error_set(error, ENOENT,
                         "the Python that the runner %s names, %s, is missing or cannot be "
                         "executed (" REINSTALL ")",
                         runner->script, runner->python);
    if (runner->python)
        return 0;
    return error_set(error, ENOENT,
                     "the runner %s has no Python: its #! line leads to none, and there is no "
                     "python3 beside it (" REINSTALL ")",
                     runner->script);
}

int agentenv_find_runner(const char *chosen, struct agentenv_runner *runner, struct error *error)
{
    int result = find_script(chosen, &runner->script, error);
    if (result == 0)
        result = check_readable(runner->script, error);
    return result < 0 ? result : find_python(runner, error);
}

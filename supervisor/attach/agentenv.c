#include "supervisor/attach/agentenv.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "bridge/agentenv/folder.h"
#include "bridge/agentenv/profile.h"
#include "bridge/agentenv/runner.h"
#include "helper/base/file.h"
#include "supervisor/run/launch.h"
#include "teardown/kinds/agentenv.h"
#include "teardown/kinds/directory.h"

#define DEFAULT_TASK "smoke"

enum operand {
    BUNDLE,
    TASK,
    OPERANDS,
};

static int check_operands(const struct texts *operands, struct error *error)
{
    if (operands->count == 0 || operands->count > OPERANDS)
        return error_set(error, EINVAL, "'custody agentenv' needs BUNDLE [TASK]");
    struct stat status;
    int failure = stat(operands->items[BUNDLE], &status) < 0 ? errno
                  : S_ISDIR(status.st_mode)                  ? 0
                                                             : ENOTDIR;
    if (failure)
        return error_set(error, failure,
                         "there is no bundle at '%s': %s (give the folder that holds tasks/)",
                         operands->items[BUNDLE], strerror(failure));
    return 0;
}

/* Checks the operands, finds agentenv's Python, and sets the options that the command implies. */
static int apply_preset(struct options *options, struct error *error)
{
    AUTO_RUNNER runner = {0};
    if (check_operands(&options->arguments, error) < 0 ||
        agentenv_find_runner(options->agent_env, &runner, error) < 0)
        return -EINVAL;
    text_replace(&options->agent_python, text_copy(runner.python));
    if (options->arguments.count == TASK)
        texts_add(&options->arguments, DEFAULT_TASK);
    options->profile = PROFILE_AGENTENV;
    options->tmpdir = true;
    options->docker = true;
    options->docker_shared = true;
    texts_add(&options->docker_keeps, "name=" AGENTENV_REGISTRY);
    texts_add(&options->rules.required, "sandbox_id");
    return 0;
}

/* Writes the helper into the run's folder, and fills in the command that starts it. */
static int prepare_command(const struct options *options, const char *folder, struct texts *argv,
                           struct error *error)
{
    int result = agentenv_install_helper(folder, options->agent_python, argv, error);
    texts_adopt(argv, path_absolute(options->arguments.items[BUNDLE]));
    texts_add(argv, options->arguments.items[TASK]);
    return result;
}

static int prepare_agentenv(struct run *run, struct error *error)
{
    AUTO_FREE char *folder = directory_path(run->journal.run, "agentenv");
    int result = agentenv_create_folder(&run->journal, folder, error);
    if (result == 0)
        result = prepare_command(run->options, folder, &run->preset_command, error);
    return result < 0 ? result : launch_give_to_user(run, folder, error);
}

static bool applies(const struct options *options)
{
    return options->command == COMMAND_AGENTENV;
}

const struct attachment agentenv_attachment = {
    .applies = applies,
    .holds_resources = true,
    .complete_options = apply_preset,
    .prepare = prepare_agentenv,
};

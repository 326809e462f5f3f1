#include "supervisor/attach/agentenv.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/agentenv/folder.h"
#include "bridge/agentenv/profile.h"
#include "bridge/agentenv/runner.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/lines.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/streams.h"
#include "teardown/kinds/agentenv.h"
#include "teardown/kinds/directory.h"

#define DEFAULT_TASK "smoke"
#define PROGRESS_LINE_MAX 1024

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

/* What the helper says of the deploy, for a person who is waiting at a terminal. */
struct progress {
    int fifo;
    struct lines lines;
};

static void *new_progress(void)
{
    struct progress *progress = memory_new(sizeof *progress);
    *progress = (struct progress){.fifo = -1};
    return progress;
}

static void free_progress(void *state)
{
    struct progress *progress = state;
    fd_close(&progress->fifo);
    lines_free(&progress->lines);
    free(progress);
}

/* A terminal that has stalled misses lines. */
static void show_progress(void *context, enum line_status status, const char *bytes, size_t length)
{
    (void)length;
    struct run *run = context;
    if (status == LINE_OK && run->shared->life.phase == PHASE_AWAIT_HANDSHAKE &&
        streams_pending(run) == 0)
        streams_say(run, "%s", bytes);
}

static void on_progress(void *context, int events)
{
    (void)events;
    struct progress *progress = context;
    char bytes[PROGRESS_LINE_MAX];
    ssize_t count = fd_read(progress->fifo, bytes, sizeof bytes);
    if (count > 0)
        lines_feed(&progress->lines, bytes, (size_t)count);
}

static usec_t watch_progress(struct run *run, struct loop *loop)
{
    struct progress *progress = attachment_state(run, &agentenv_attachment);
    loop_watch(loop, progress->fifo, POLLIN, on_progress, progress);
    return NEVER;
}

/* The deploy does not depend on it. It is opened for writing too, so that it never ends. */
static void open_progress(struct run *run, const char *folder)
{
    if (run->options->quiet || run->reporter->message != streams_write_message ||
        !isatty(STDERR_FILENO))
        return;
    struct progress *progress = attachment_state(run, &agentenv_attachment);
    progress->lines =
        (struct lines){.limit = PROGRESS_LINE_MAX, .handler = show_progress, .context = run};
    AUTO_FREE char *path = text_format("%s/progress", folder);
    if (mkfifo(path, 0600) == 0 && launch_give_to_user(run, path, NULL) == 0)
        progress->fifo = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static int prepare_agentenv(struct run *run, struct error *error)
{
    AUTO_FREE char *folder = directory_path(run->journal.run, "agentenv");
    int result = agentenv_create_folder(&run->journal, folder, error);
    if (result == 0)
        result = prepare_command(run->options, folder, &run->preset_command, error);
    if (result < 0)
        return result;
    open_progress(run, folder);
    return launch_give_to_user(run, folder, error);
}

static bool applies(const struct options *options)
{
    return options->command == COMMAND_AGENTENV;
}

const struct attachment agentenv_attachment = {
    .applies = applies,
    .holds_resources = true,
    .complete_options = apply_preset,
    .new_state = new_progress,
    .free_state = free_progress,
    .prepare = prepare_agentenv,
    .watch = watch_progress,
};

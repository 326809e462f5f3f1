/* custody doctor agentenv. It removes nothing. */

#include <string.h>

#include "bridge/agentenv/folder.h"
#include "bridge/agentenv/leftovers.h"
#include "bridge/agentenv/profile.h"
#include "bridge/agentenv/runner.h"
#include "helper/base/environment.h"
#include "helper/tree/bounded_command.h"
#include "supervisor/cli/checks.h"
#include "teardown/kinds/agentenv.h"
#include "teardown/kinds/docker/ledger.h"

#define TIMEOUT (120 * SECOND)
#define OUTPUT_LIMIT 4096

#define PRINT_VERSION                                                                              \
    "import agent_env.bundle.run, importlib.metadata as m; print(m.version('agentenv-framework'))"

/* Returns whether the command succeeded. `said` gets its last line, or else why it failed. */
static bool ask(char *const *argv, struct buf *said)
{
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    struct bounded_command step = {.argv = argv,
                                   .environment = &environment,
                                   .directory = "/",
                                   .timeout = TIMEOUT,
                                   .output = tail_new(OUTPUT_LIMIT)};
    struct error error;
    bool succeeded = bounded_command_run(&step, &error) == 0;
    AUTO_BUF output = {0};
    AUTO_TEXTS lines = {0};
    tail_render(step.output, NULL, &output);
    tail_free(step.output);
    texts_split(&lines, buf_text(&output), "\n");
    buf_add_text(said, lines.count ? lines.items[lines.count - 1] : succeeded ? "" : error.text);
    return succeeded;
}

static void check_runner(struct checks *checks, const char *chosen)
{
    AUTO_RUNNER runner = {0};
    AUTO_BUF said = {0};
    struct error error;
    if (agentenv_find_runner(chosen, &runner, &error) < 0)
        checks_add(checks, "agentenv", CHECK_PROBLEM, NULL, "%s", error.text);
    else if (ask((char *[]){runner.python, "-B", "-c", PRINT_VERSION, NULL}, &said))
        checks_add(checks, "agentenv", CHECK_OK, NULL, "%s is version %s, and runs on %s",
                   runner.script, buf_text(&said), runner.python);
    else
        checks_add(checks, "agentenv", CHECK_PROBLEM, "reinstall agentenv-framework",
                   "%s cannot load agentenv: %s", runner.python, buf_text(&said));
}

static void check_buildx(struct checks *checks)
{
    AUTO_BUF said = {0};
    if (ask((char *[]){"docker", "buildx", "version", NULL}, &said))
        checks_add(checks, "buildx", CHECK_OK, NULL, "%s", buf_text(&said));
    else
        checks_add(checks, "buildx", CHECK_ABSENT, "install the docker CLI and its buildx plugin",
                   "agentenv builds no environment without `docker buildx`");
}

/* A run owns what has its label, the sandboxes in its folder, and the one in its handshake. */
static void add_owned(const char *directory, const char *run, struct texts *owners)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (journal_open(&journal, directory, run, NULL) < 0 || !journal_is_alive(&journal))
        return;
    journal_read(&journal);
    texts_add(owners, run);
    if (agentenv_folder_of(&journal))
        agentenv_list_sandboxes(agentenv_folder_of(&journal), owners, NULL);
    AUTO_LEDGER ledger = {0};
    docker_ledger_read_journal(&ledger, &journal);
    for (size_t i = 0; i < ledger.selector_count; i++) {
        const char *value = ledger.selectors[i].value;
        const char *sandbox = value ? text_after(value, AGENTENV_LABEL_KEY "=") : NULL;
        if (sandbox)
            texts_add(owners, sandbox);
    }
}

static void list_owners(struct texts *owners)
{
    AUTO_TEXTS runs = {0};
    AUTO_FREE char *directory = state_directory(NULL);
    if (directory)
        state_list(directory, &runs, NULL);
    for (size_t i = 0; i < runs.count; i++)
        add_owned(directory, runs.items[i], owners);
}

/* A sandbox is named before anything of it is made, so the owners are read after the things. */
static bool is_unowned(const struct agentenv_leftover *leftover)
{
    AUTO_TEXTS owners = {0};
    list_owners(&owners);
    return !texts_contain(&owners, leftover->sandbox) &&
           !(leftover->run && texts_contain(&owners, leftover->run));
}

struct tally {
    struct checks *checks;
    size_t unowned;
};

static void report(const struct agentenv_leftover *leftover, void *context)
{
    struct tally *tally = context;
    if (!is_unowned(leftover))
        return;
    tally->unowned++;
    checks_add(tally->checks, "sandboxes", CHECK_PROBLEM, leftover->remedy,
               "no live run owns the %s %s", leftover->kind, leftover->name);
}

void check_agentenv(struct checks *checks, const struct options *options)
{
    check_runner(checks, options->agent_env);
    check_buildx(checks);
    struct tally tally = {checks, 0};
    struct error error;
    if (agentenv_each_leftover(report, &tally, &error) < 0)
        checks_add(checks, "sandboxes", CHECK_PROBLEM, NULL, "what is left over is unknown: %s",
                   error.text);
    else if (tally.unowned == 0)
        checks_add(checks, "sandboxes", CHECK_OK, NULL, "nothing is left over");
}

/* custody doctor. It removes nothing. */

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bridge/docker/probe.h"
#include "bridge/sandbox/backends.h"
#include "bridge/sandbox/modal/modal.h"
#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "supervisor/cli/checks.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/entries.h"
#include "supervisor/run/lifecycle.h"
#include "supervisor/sandbox/hermes.h"
#include "supervisor/sandbox/settings.h"
#include "teardown/release/sweep.h"
#include "teardown/resource/masking.h"
#include "teardown/resource/summary.h"

static void check_docker(struct checks *checks)
{
    struct docker_probe probe = {0};
    if (docker_probe(&probe) == 0)
        checks_add(checks, "docker", CHECK_OK, NULL, "engine %s (API %s) answers at %s",
                   probe.version, probe.api_version, probe.endpoint);
    else if (probe.absent)
        checks_add(checks, "docker", CHECK_ABSENT, "start Docker, or set DOCKER_HOST",
                   "there is no engine at %s; only the --docker options need one", probe.endpoint);
    else
        checks_add(checks, "docker", CHECK_PROBLEM, "start the engine, or correct DOCKER_HOST",
                   "%s", probe.problem.text);
    docker_probe_free(&probe);
}

/* Returns whether the run is dead, with something or nothing left. */
static bool check_run(struct checks *checks, const char *directory, const char *run)
{
    AUTO_BUF output = {0};
    AUTO_OUTCOME outcome = {0};
    struct error error;
    struct sweep sweep = {.occasion = RELEASE_SWEEP, .dry_run = true, .output = &output};
    enum sweep_result result = sweep_run(&sweep, directory, run, &outcome, &error);
    if (result == SWEEP_GONE || result == SWEEP_ALIVE)
        return false;
    AUTO_FREE char *remedy = text_format("custody sweep %s", run);
    if (result != SWEEP_DONE)
        checks_add(checks, "leftovers", CHECK_PROBLEM, NULL, "%s", error.text);
    else
        checks_add(checks, "leftovers", CHECK_PROBLEM, remedy, "run %s has no verified release",
                   run);
    for (size_t i = 0; i < outcome.resources.count; i++) {
        const struct resource *resource = outcome.resources.items[i];
        AUTO_BUF text = {0};
        summary_of_resource(resource, &text);
        if (resource_is_left(resource))
            checks_add(checks, "leftovers", CHECK_PROBLEM, resource->remedy, "%s", text.data);
    }
    return true;
}

static void check_journal(struct checks *checks)
{
    struct error error;
    AUTO_TEXTS runs = {0};
    AUTO_FREE char *directory = state_directory(&error);
    AUTO_CLOSE int fd = directory ? state_open(directory, true, &error) : -1;
    if (fd >= 0 && access(directory, W_OK) < 0) {
        error_from_errno(&error, "cannot write to the state folder %s", directory);
        fd_close(&fd);
    }
    if (fd < 0 || state_list(directory, &runs, &error) < 0) {
        checks_add(checks, "journal", CHECK_PROBLEM, "set CUSTODY_STATE_DIR to a private folder",
                   "%s", error.text);
        return;
    }
    checks_add(checks, "journal", CHECK_OK, NULL, "kept in %s", directory);
    size_t dead = 0;
    for (size_t i = 0; i < runs.count; i++)
        dead += check_run(checks, directory, runs.items[i]);
    if (dead == 0)
        checks_add(checks, "leftovers", CHECK_OK, NULL, "none");
}

static void check_backend(struct checks *checks, const struct sandbox_backend *backend,
                          const char *name, const struct options *options)
{
    struct sandbox_settings settings = options->sandbox;
    struct error error;
    AUTO_BUF found = {0};
    settings.user = options->user;
    AUTO_FREE char *label = text_format("sandbox %s", name);
    if (backend->check(name, &settings, &found, &error) < 0)
        checks_add(checks, label, CHECK_PROBLEM, NULL, "%s", error.text);
    else
        checks_add(checks, label, CHECK_OK, NULL, "%s", buf_text(&found));
}

/* Gives `custody sandbox` the options that describe a backend here. */
static int pass_flags_on(const struct options *options, struct options *sandbox,
                         struct error *error)
{
    const struct sandbox_settings *given = &options->sandbox;
    AUTO_FREE char *port = text_format("%lld", (long long)given->port);
    const char *const flags[][2] = {{"mode", modal_mode_names[given->mode]},
                                    {"image", given->image},
                                    {"runtime", given->runtime},
                                    {"host", given->host},
                                    {"port", port},
                                    {"key", given->key},
                                    {"user", options->user}};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(flags) && result == 0; i++)
        if (texts_contain(&options->given, flags[i][0]))
            result = option_apply(sandbox, option_find(COMMAND_SANDBOX, flags[i][0]), flags[i][1],
                                  error);
    for (size_t i = 0; i < given->extras.count && result == 0; i++)
        result = option_apply(sandbox, option_find(COMMAND_SANDBOX, "set"), given->extras.items[i],
                              error);
    return result;
}

static void check_hermes(struct checks *checks, const struct options *options)
{
    struct error error;
    AUTO_OPTIONS chosen = {0};
    options_init(&chosen, COMMAND_SANDBOX);
    texts_add(&chosen.arguments, HERMES);
    if (pass_flags_on(options, &chosen, &error) < 0 ||
        sandbox_complete_options(&chosen, &error) < 0)
        checks_add(checks, "sandbox " HERMES, CHECK_PROBLEM, NULL, "%s", error.text);
    else
        check_backend(checks, chosen.backend, chosen.backend_name, &chosen);
}

int command_doctor(const struct options *options)
{
    struct error error;
    const char *subject = options->arguments.count ? options->arguments.items[0] : NULL;
    bool is_backend = subject && !text_equal(subject, "agentenv") && !text_equal(subject, HERMES);
    const struct sandbox_backend *backend = is_backend ? backend_find(subject, &error) : NULL;
    if (is_backend && !backend) {
        say(own_secrets(), "%s; doctor also has checks for agentenv and " HERMES, error.text);
        return EXIT_USAGE;
    }
    AUTO_BUF json = {0};
    struct json_writer writer = {.out = &json};
    struct checks checks = {.writer = options->json ? &writer : NULL};
    json_begin_object(&writer, NULL);
    json_begin_array(&writer, "checks");
    check_containment(&checks);
    check_docker(&checks);
    check_journal(&checks);
    if (backend)
        check_backend(&checks, backend, subject, options);
    else if (text_equal(subject, HERMES))
        check_hermes(&checks, options);
    else if (subject)
        check_agentenv(&checks, options);
    json_end_array(&writer);
    json_put_bool(&writer, "healthy", !checks.has_problem);
    json_end_object(&writer);
    if (options->json)
        print_json(&json);
    return EXIT_SUCCESS;
}

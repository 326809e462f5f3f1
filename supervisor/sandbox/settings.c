#include "supervisor/sandbox/settings.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/backends.h"
#include "supervisor/run/setup.h"
#include "supervisor/sandbox/copies.h"
#include "supervisor/sandbox/copy_client.h"
#include "supervisor/sandbox/forwarding.h"
#include "supervisor/sandbox/hermes.h"

#define LONGEST_TTL (SECOND * 3600 * 8760)

static const char *const driver_options[] = {"hold",    "idle",     "exec",  "exec-timeout",
                                             "copy-in", "copy-out", "setup", "prepare"};

/* Every backend honours the rest, which are about the run and not about the sandbox. */
static bool depends_on_backend(const char *name)
{
    AUTO_TEXTS surroundings = {0};
    texts_split(&surroundings,
                "user drop-caps no-new-privs clear-env tmpdir keep-fd keep-process docker private",
                " ");
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        texts_add(&surroundings, limit_names[i].option);
    for (size_t i = 0; i < COUNT_OF(driver_options); i++)
        if (text_equal(name, driver_options[i]))
            return false;
    return texts_contain(&surroundings, name) || !option_find(COMMAND_RUN, name);
}

bool sandbox_honours(const struct options *options, const char *name)
{
    return !depends_on_backend(name) || backend_honours(options->backend, name);
}

static int check_honoured(const struct options *options, struct error *error)
{
    const struct sandbox_backend *backend = options->backend;
    if (backend->is_local && options->reuse)
        return error_set(error, ENOTSUP,
                         "the local backend cannot honour --reuse: its sandbox is only the run's "
                         "processes, which end with it (share files with --persist, or processes "
                         "with --hold and custody exec)");
    for (size_t i = 0; i < options->given.count; i++) {
        const char *name = options->given.items[i];
        if (!sandbox_honours(options, name))
            return error_set(error, ENOTSUP, "the %s backend cannot honour --%s (it takes: %s)",
                             options->backend_name, name, backend->options);
    }
    if (backend->is_local && options->persist && options->user)
        return error_set(error, ENOTSUP, "the local backend cannot give --persist to a --user");
    return 0;
}

static int check_values(const struct sandbox_settings *settings, struct error *error)
{
    if (settings->port > UINT16_MAX)
        return error_set(error, EINVAL, "--port can be at most %d", UINT16_MAX);
    for (size_t i = 0; i < settings->extras.count; i++)
        if (!strchr(settings->extras.items[i], '=') || settings->extras.items[i][0] == '=')
            return error_set(error, EINVAL, "--set needs KEY=VALUE");
    return 0;
}

static int check_hold(const struct options *options, struct error *error)
{
    if (options->hold && options->arguments.count > 0)
        return error_set(error, EINVAL, "--hold takes no command (run one with custody exec)");
    if (options->hold && options->tty)
        return error_set(error, EINVAL, "--hold takes no --tty (give it to custody exec)");
    if (!options->hold && (options->idle != NEVER || options->exec))
        return error_set(error, EINVAL, "--%s needs --hold", options->exec ? "exec" : "idle");
    if (!options->hold && options->exec_timeout != NEVER)
        return error_set(error, EINVAL, "--exec-timeout needs --hold (or use --timeout)");
    if (!options->hold && options->published.count > 0)
        return error_set(error, EINVAL, "--publish needs --hold, whose line names the port");
    for (size_t i = 0; i < options->published.count; i++)
        if (forwarding_parse_port(options->published.items[i], error) < 0)
            return error_set(error, EINVAL, "--publish: %s", error->text);
    return 0;
}

struct refused_run {
    struct run run;
    struct error problem;
};

static void gather_secrets(const struct sandbox *probe)
{
    struct refused_run *refused = probe->context;
    setup_gather_secrets(&refused->run, &refused->problem);
}

/* A file of secrets may be readable only once, so it is left for the run unless there will be none.
 */
static const struct sandbox_backend *describe(const struct options *options, struct error *error)
{
    struct refused_run refused = {.run = {.options = options, .secrets = secrets_new()}};
    struct sandbox probe = {.backend_name = options->backend_name,
                            .settings = &options->sandbox,
                            .secrets = refused.run.secrets,
                            .gather_secrets = gather_secrets,
                            .context = &refused};
    const struct sandbox_backend *backend = options->backend->describe(&probe, error);
    /* Without all of the secrets, what it said cannot be shown. */
    if (refused.problem.text[0])
        *error = refused.problem;
    secrets_free(refused.run.secrets);
    texts_free(&refused.run.secret_values);
    return backend;
}

static int get_to_know_backend(struct options *options, struct error *error)
{
    if (options->backend->describe)
        options->backend = describe(options, error);
    if (options->backend && options->backend->secret_variables)
        texts_split(&options->backend_variables, options->backend->secret_variables, " ");
    if (options->backend && options->backend->find_secrets)
        options->backend->find_secrets(&options->secrets);
    return options->backend ? 0 : -EIO;
}

int sandbox_complete_options(struct options *options, struct error *error)
{
    if (options->command == COMMAND_CP)
        return copy_client_complete_options(options, error);
    options->target = texts_take_first(&options->arguments);
    if (options->command == COMMAND_FORWARD)
        return forwarding_parse_port(options->arguments.items[0], error) < 0 ? -EINVAL : 0;
    if (options->command & COMMANDS_IN_A_HOLD)
        return 0;
    bool is_hermes = text_equal(options->target, HERMES);
    if (is_hermes)
        text_replace(&options->target, text_copy(hermes_backend_name()));
    options->backend = backend_find(options->target, error);
    if (!options->backend)
        return error_set(error, ENOENT,
                         is_hermes ? "TERMINAL_ENV: %s"
                                   : "%s; or " HERMES ", for the one that Hermes is set to",
                         error->text);
    options->backend_name = options->backend->name ? options->backend->name : options->target;
    if (is_hermes)
        hermes_choose_mode(options);
    if (get_to_know_backend(options, error) < 0)
        return -EIO;
    if (is_hermes && hermes_apply(options, error) < 0)
        return -EINVAL;
    options->sandbox.user = options->user;
    options->sandbox.directory = options->directory;
    if (check_honoured(options, error) < 0 || check_values(&options->sandbox, error) < 0)
        return -EINVAL;
    if (texts_contain(&options->given, "ttl") &&
        (options->sandbox.ttl < SECOND || options->sandbox.ttl > LONGEST_TTL))
        return error_set(error, EINVAL, "--ttl must be from 1s to 8760h: an expiry is always set");
    if (check_hold(options, error) < 0 || copies_check_options(options, error) < 0)
        return -EINVAL;
    /* A hold has no command to be known by in `ps` and the receipt. */
    if (options->hold) {
        texts_add(&options->arguments, options->backend_name);
        texts_add(&options->arguments, "--hold");
    }
    return 0;
}

/* custody sweep --remote: sandboxes at a service that no entry of this journal accounts for. */

#include <string.h>

#include "bridge/sandbox/backends.h"
#include "helper/stream/say.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/entries.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/resource/masking.h"
#include "teardown/resource/resource.h"

static int record_nowhere(struct sandbox *sandbox, struct error *error)
{
    (void)sandbox;
    (void)error;
    return 0;
}

static int list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    const struct sandbox_backend *backend = backend_find(probe->backend_name, error);
    if (!backend)
        return EXIT_USAGE;
    probe->backend_name = backend->name ? backend->name : probe->backend_name;
    if (!backend->name && !(backend = backend->describe(probe, error)))
        return EXIT_USAGE;
    probe->backend = backend;
    if (!backend->list) {
        error_set(error, 0, "the %s backend cannot list its sandboxes", probe->backend_name);
        return EXIT_USAGE;
    }
    return backend->list(probe, found, error) < 0 ? EXIT_UNVERIFIED : EXIT_SUCCESS;
}

static enum resource_state remove_one(struct sandbox *sandbox, struct error *why)
{
    struct error failure = {0};
    sandbox->backend->destroy(sandbox, &failure);
    enum sandbox_presence presence = sandbox->backend->look(sandbox, why);
    if (presence == SANDBOX_THERE && failure.text[0])
        *why = failure;
    return presence <= SANDBOX_SAID_GONE ? RESOURCE_REMOVED
           : presence == SANDBOX_THERE   ? RESOURCE_REMAINING
                                         : RESOURCE_UNKNOWN;
}

static void report(const struct options *options, const struct sandbox *sandbox,
                   enum resource_state state, const struct error *why, struct json_writer *writer)
{
    AUTO_BUF detail = {0};
    if (state != RESOURCE_REMOVED)
        mask_message(sandbox->secrets, why->text, strlen(why->text), &detail);
    json_begin_object(writer, NULL);
    json_put_text(writer, "backend", sandbox->backend_name);
    json_put_text(writer, "sandbox", sandbox->name);
    json_put_text(writer, "id", sandbox_get(sandbox, "id"));
    json_put_text(writer, "role", sandbox_role_name(sandbox->role));
    json_put_text(writer, "state", resource_state_name(state));
    json_put_text(writer, "detail", detail.length ? detail.data : NULL);
    json_end_object(writer);
    if (!options->json && !(options->quiet && state == RESOURCE_REMOVED))
        print_line("%s%s: %s%s%s", sandbox->name,
                   sandbox->role == SANDBOX_FILES ? " (kept files)" : "",
                   state == RESOURCE_KEPT ? "not in this journal" : resource_state_name(state),
                   detail.length ? "; " : "", buf_text(&detail));
}

/* A sandbox is named after the entry that was made before it, so entries are listed afterwards. */
static int go_through(const struct options *options, const struct sandboxes *found)
{
    AUTO_ENTRIES entries = {0};
    if (!entries_select(&entries, &(struct texts){0}))
        return EXIT_USAGE;
    AUTO_BUF json = {0};
    struct json_writer writer = {.out = &json};
    size_t spared = 0;
    int status = EXIT_SUCCESS;
    json_begin_array(&writer, NULL);
    for (size_t i = 0; i < found->count; i++) {
        struct sandbox *sandbox = found->items[i];
        if (texts_contain(&entries.runs, sandbox->run))
            continue;
        struct error why = {0};
        enum resource_state state =
            options->force && !options->dry_run ? remove_one(sandbox, &why) : RESOURCE_KEPT;
        spared += state == RESOURCE_KEPT;
        if (state == RESOURCE_REMAINING || state == RESOURCE_UNKNOWN)
            status = EXIT_UNVERIFIED;
        report(options, sandbox, state, &why, &writer);
    }
    json_end_array(&writer);
    if (options->json)
        print_json(&json);
    if (spared > 0 && !options->quiet && !options->force)
        say(NULL, "another machine may be using those; if none is, --force removes them");
    return status;
}

int sweep_remote(const struct options *options)
{
    if (options->arguments.count > 0) {
        say(NULL, "--remote takes no RUN: it is for sandboxes that have none here");
        return EXIT_USAGE;
    }
    struct error error;
    struct sandboxes found = {0};
    struct sandbox probe = {.backend_name = options->remote,
                            .secrets = own_secrets(),
                            .settings = &options->sandbox,
                            .progress_fd = -1,
                            .interrupt = -1,
                            .record = record_nowhere};
    int status = list(&probe, &found, &error);
    if (status == EXIT_SUCCESS)
        status = go_through(options, &found);
    else
        say(probe.secrets, "%s", error.text);
    sandboxes_free(&found);
    texts_free(&probe.handle);
    return status;
}

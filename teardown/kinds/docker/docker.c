/* The Docker kind's table: what a look amounts to, and what to tell the user when it falls short.
 */
#include "teardown/kinds/docker/docker.h"

#include "helper/base/quote.h"
#include "teardown/kinds/docker/buildkit.h"
#include "teardown/kinds/docker/exec.h"

static void *docker_open(const struct holding *holding, const struct release_context *context)
{
    struct docker_release *release = memory_new(sizeof *release);
    release->context = context;
    docker_ledger_read(&release->ledger, holding);
    release->engine.endpoint = &release->ledger.endpoint;
    return release;
}

static void docker_close(void *self)
{
    struct docker_release *release = self;
    for (size_t i = 0; i < release->notices.count && release->context->output; i++)
        buf_format(release->context->output, "custody: %s\n", release->notices.items[i]);
    texts_free(&release->notices);
    docker_ledger_free(&release->ledger);
    texts_free(&release->borrowers);
    texts_free(&release->restored);
    resources_free(&release->attempts);
    free(release);
}

/* A command that lists the containers which the selector matches, or might have. */
static char *search_command(const struct docker_release *release, const struct selector *selector)
{
    AUTO_FREE char *value = selector->value
                                ? text_copy(selector->value)
                                : selector_widest_filter(selector, release->context->run);
    AUTO_FREE char *filter =
        value ? text_format("%s=%s", selector_word(selector->type), value) : text_copy("name=.");
    struct buf command = {0};
    docker_endpoint_command(&release->ledger.endpoint, &command);
    buf_add_text(&command, " ps -a --filter ");
    quote_shell(&command, filter);
    return buf_take(&command);
}

static struct resource *add_unknown_selector(const struct selector *selector,
                                             struct resources *found)
{
    AUTO_FREE char *name = text_format("%s=%s", selector_word(selector->type),
                                       selector->value ? selector->value : selector->template);
    return resources_add(found, RESOURCE_UNKNOWN, docker_type_name(DOCKER_CONTAINER), NULL, name);
}

static void report_unfilled(const struct docker_release *release, struct resources *found)
{
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (selector->value)
            continue;
        struct resource *resource = add_unknown_selector(selector, found);
        resource->permanent = true;
        resource->remedy = search_command(release, selector);
        resource->detail =
            text_format("no handshake filled in --docker-%s %s, so what the helper made "
                        "in Docker is not known (look with `%s`)",
                        selector_word(selector->type), selector->template, resource->remedy);
    }
}

/* One unknown for each selector, since any of them may have matches. */
static void report_failure(const struct docker_release *release, const char *why,
                           struct resources *found)
{
    size_t count_before = found->count;
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (!selector_applies(selector, DOCKER_CONTAINER))
            continue;
        struct resource *resource = add_unknown_selector(selector, found);
        resource->detail = text_copy(why);
        resource->permanent = release->ledger.unusable != NULL;
        bool needs_force = docker_doubt(&release->ledger, selector, RELEASE_SWEEP);
        resource->remedy = resource->permanent
                               ? search_command(release, selector)
                               : release_sweep_command(release->context, needs_force);
    }
    if (found->count == count_before)
        resources_add(found, RESOURCE_UNKNOWN, docker_type_name(DOCKER_CONTAINER), NULL, NULL)
            ->detail = text_copy(why);
}

static bool anything_to_ask(const struct docker_ledger *ledger, const struct resources *known)
{
    for (size_t i = 0; i < ledger->selector_count; i++)
        if (selector_applies(&ledger->selectors[i], DOCKER_CONTAINER))
            return true;
    return known->count > 0;
}

static bool never_had_an_engine(const struct docker_ledger *ledger)
{
    return ledger->absent && !ledger->identity && docker_endpoint_absent(&ledger->endpoint);
}

/* An engine that cannot list networks, say, can still remove containers. So that the release goes
 * on with those, the listing counts as successful, with every known resource that it did not find
 * as unknown. */
static enum look salvage(const struct docker_release *release, const struct resources *known,
                         struct resources *found)
{
    bool removable = false;
    for (size_t i = 0; i < found->count; i++)
        removable = removable || found->items[i]->state == RESOURCE_REMAINING;
    if (!removable || docker_stalled(&release->engine))
        return LOOK_FAILED;
    for (size_t i = 0; i < known->count; i++) {
        const struct resource *resource = known->items[i];
        if (!resources_find(found, resource->kind, resource->id))
            resources_add(found, RESOURCE_UNKNOWN, resource->kind, resource->id, resource->name);
    }
    return LOOK_DONE;
}

static enum look docker_look(void *self, const struct resources *known, struct resources *found)
{
    struct docker_release *release = self;
    const struct release_context *context = release->context;
    if (context->never_started)
        return LOOK_DONE;
    if (!context->nothing_came_up && !release->ledger.is_relayed)
        report_unfilled(release, found);
    if (context->exited_clean && never_had_an_engine(&release->ledger))
        return LOOK_CLAIMED;
    if (!anything_to_ask(&release->ledger, known))
        return LOOK_DONE;
    struct error error;
    if (docker_survey(release, known, found, &error) == 0)
        return docker_buildkit_survey(release, found);
    report_failure(release, error.text, found);
    return salvage(release, known, found);
}

static void docker_remove_resources(void *self, struct resource *const *resources, size_t count)
{
    docker_exec_end(self, resources, count);
    docker_remove(self, resources, count);
}

static char *docker_remedy(void *self, const struct resource *resource)
{
    static const char *const verbs[DOCKER_TYPES] = {
        [DOCKER_CONTAINER] = "rm -f -v",
        [DOCKER_NETWORK] = "network rm",
        [DOCKER_VOLUME] = "volume rm",
    };
    const struct docker_release *release = self;
    enum docker_type type = docker_type_named(resource->kind);
    if (resource->remedy || resource->state != RESOURCE_REMAINING || !resource->id ||
        type == DOCKER_TYPES)
        return text_copy(resource->remedy);
    struct buf command = {0};
    docker_endpoint_command(&release->ledger.endpoint, &command);
    buf_format(&command, " %s %s",
               texts_contain(&release->borrowers, resource->id) ? "rm -f" : verbs[type],
               resource->id[0] == '-' ? "-- " : "");
    quote_shell(&command, resource->id);
    return buf_take(&command);
}

const struct resource_kind docker_kind = {
    .name = DOCKER_KIND_NAME,
    .outside = true,
    .open = docker_open,
    .look = docker_look,
    .remove = docker_remove_resources,
    .remedy = docker_remedy,
    .close = docker_close,
};

/* The Docker kind's table: what a look amounts to, and what to tell the user when it falls short.
 */
#include "teardown/kinds/docker/docker.h"

#include "helper/base/quote.h"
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
    things_free(&release->attempts);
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

static struct thing *add_unknown_selector(const struct selector *selector, struct things *found)
{
    AUTO_FREE char *name = text_format("%s=%s", selector_word(selector->type),
                                       selector->value ? selector->value : selector->template);
    return things_add(found, THING_UNKNOWN, docker_type_name(DOCKER_CONTAINER), NULL, name);
}

static void report_unfilled(const struct docker_release *release, struct things *found)
{
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (selector->value)
            continue;
        struct thing *thing = add_unknown_selector(selector, found);
        thing->hopeless = true;
        thing->remedy = search_command(release, selector);
        thing->detail =
            text_format("no handshake filled in --docker-%s %s, so what the helper made "
                        "in Docker is not known (look with `%s`)",
                        selector_word(selector->type), selector->template, thing->remedy);
    }
}

/* One unknown for each selector, since any of them may have matches. */
static void report_failure(const struct docker_release *release, const char *why,
                           struct things *found)
{
    size_t count_before = found->count;
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (!selector_applies(selector, DOCKER_CONTAINER))
            continue;
        struct thing *thing = add_unknown_selector(selector, found);
        thing->detail = text_copy(why);
        thing->hopeless = release->ledger.unusable != NULL;
        bool needs_force = docker_doubt(&release->ledger, selector, RELEASE_SWEEP);
        thing->remedy = thing->hopeless ? search_command(release, selector)
                                        : release_sweep_command(release->context, needs_force);
    }
    if (found->count == count_before)
        things_add(found, THING_UNKNOWN, docker_type_name(DOCKER_CONTAINER), NULL, NULL)->detail =
            text_copy(why);
}

static bool anything_to_ask(const struct docker_ledger *ledger, const struct things *known)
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
 * on with those, the look stands, with every known thing that it did not find as unknown. */
static enum look salvage(const struct docker_release *release, const struct things *known,
                         struct things *found)
{
    bool removable = false;
    for (size_t i = 0; i < found->count; i++)
        removable = removable || found->items[i]->state == THING_REMAINING;
    if (!removable || docker_stalled(&release->engine))
        return LOOK_FAILED;
    for (size_t i = 0; i < known->count; i++) {
        const struct thing *thing = known->items[i];
        if (!things_find(found, thing->kind, thing->id))
            things_add(found, THING_UNKNOWN, thing->kind, thing->id, thing->name);
    }
    return LOOK_DONE;
}

static enum look docker_look(void *self, const struct things *known, struct things *found)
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
        return LOOK_DONE;
    report_failure(release, error.text, found);
    return salvage(release, known, found);
}

static void docker_remove_things(void *self, struct thing *const *things, size_t count)
{
    docker_exec_end(self, things, count);
    docker_remove(self, things, count);
}

static char *docker_remedy(void *self, const struct thing *thing)
{
    static const char *const verbs[DOCKER_TYPES] = {
        [DOCKER_CONTAINER] = "rm -f -v",
        [DOCKER_NETWORK] = "network rm",
        [DOCKER_VOLUME] = "volume rm",
    };
    const struct docker_release *release = self;
    enum docker_type type = docker_type_named(thing->kind);
    if (thing->remedy || thing->state != THING_REMAINING || !thing->id || type == DOCKER_TYPES)
        return text_copy(thing->remedy);
    struct buf command = {0};
    docker_endpoint_command(&release->ledger.endpoint, &command);
    buf_format(&command, " %s %s",
               texts_contain(&release->borrowers, thing->id) ? "rm -f" : verbs[type],
               thing->id[0] == '-' ? "-- " : "");
    quote_shell(&command, thing->id);
    return buf_take(&command);
}

const struct resource_kind docker_kind = {
    .name = DOCKER_KIND_NAME,
    .outside = true,
    .open = docker_open,
    .look = docker_look,
    .remove = docker_remove_things,
    .remedy = docker_remedy,
    .close = docker_close,
};

#include "teardown/kinds/docker/owner.h"

#include <string.h>

#include "bridge/docker/relay/volumes.h"
#include "bridge/docker/volume_folder.h"
#include "bridge/docker/volume_mark.h"

const char *docker_doubt(const struct docker_ledger *ledger, const struct selector *selector,
                         enum release_occasion occasion)
{
    if (selector_names_run(selector))
        return NULL;
    if (!ledger->has_baseline)
        return "the engine did not answer when the run began, so it may be older than the run";
    if (occasion == RELEASE_SWEEP && !selector_needs_handshake(selector))
        return "the run never saw it, so someone else may have made it since";
    return NULL;
}

static const char *doubt_now(const struct docker_release *release, const struct selector *selector)
{
    const struct release_context *context = release->context;
    return context->force ? NULL : docker_doubt(&release->ledger, selector, context->occasion);
}

static const char *after_word(const char *text)
{
    const char *space = strchr(text, ' ');
    return space ? space + 1 : "";
}

static char *first_word(const char *text)
{
    return text_copy_bytes(text, strcspn(text, " "));
}

void docker_relayed_volumes(const struct docker_ledger *ledger, struct texts *names)
{
    const struct texts *made = &ledger->news[RELAY_NEW_VOLUME];
    for (size_t i = 0; i < made->count; i++)
        texts_add(names, after_word(after_word(made->items[i])));
    for (size_t i = 0; i < ledger->news[RELAY_VOLUME].count; i++)
        texts_add(names, ledger->news[RELAY_VOLUME].items[i]);
}

static bool relay_made(const struct docker_release *release, enum docker_type type,
                       const struct json *object)
{
    const struct texts *news = release->ledger.news;
    const char *id = docker_object_id(type, object);
    if (type != DOCKER_VOLUME)
        return texts_contain(&news[RELAY_MADE], id) || texts_contain(&news[RELAY_CONTAINER], id);
    for (size_t i = 0; i < news[RELAY_NEW_VOLUME].count; i++) {
        const char *made = news[RELAY_NEW_VOLUME].items[i];
        if (!text_equal(after_word(after_word(made)), id))
            continue;
        AUTO_FREE char *request = first_word(made);
        AUTO_FREE char *generation = first_word(after_word(made));
        if ((text_equal(request, VOLUMES_NO_REQUEST) || label_names_request(object, request)) &&
            volume_compare(&release->engine, object, generation) != VOLUME_OTHER)
            return true;
    }
    return texts_contain(&news[RELAY_VOLUME], id);
}

static bool found_earlier(const struct docker_release *release, const struct resources *known,
                          enum docker_type type, const struct json *object)
{
    const char *id = docker_object_id(type, object);
    const struct resource *resource = resources_find(known, docker_type_name(type), id);
    if (!resource || !resource->generation)
        return resource != NULL;
    enum volume_match match = volume_compare(&release->engine, object, resource->generation);
    return match == VOLUME_SAME || (match == VOLUME_UNSURE && docker_name_is_generated(id));
}

static bool was_there_before(const struct docker_release *release, enum docker_type type,
                             const struct json *object)
{
    const struct docker_ledger *ledger = &release->ledger;
    const char *id = docker_object_id(type, object);
    for (size_t i = 0; i < ledger->generations.count && type == DOCKER_VOLUME; i++) {
        if (text_equal(after_word(ledger->generations.items[i]), id)) {
            AUTO_FREE char *generation = first_word(ledger->generations.items[i]);
            return volume_compare(&release->engine, object, generation) != VOLUME_OTHER;
        }
    }
    return texts_contain(&ledger->before[type], id);
}

static bool is_relays(const struct docker_ledger *ledger, const struct selector *selector)
{
    return ledger->is_relayed && text_equal(selector->template, DOCKER_RELAYED_TEMPLATE);
}

/* Of the user's selectors that match, one that leaves no doubt if there is such a one. */
static const struct selector *best_match(const struct docker_release *release,
                                         enum docker_type type, const struct json *object)
{
    const struct selector *best = NULL;
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (!is_relays(&release->ledger, selector) && selector_matches(selector, type, object) &&
            (!best || doubt_now(release, best)))
            best = selector;
    }
    return best;
}

/* For what has the relay's label, though the relay did not say that it is the run's. */
static enum owner owner_by_label(const struct docker_release *release, enum docker_type type,
                                 const struct json *object, char **doubt)
{
    const struct docker_ledger *ledger = &release->ledger;
    const char *request = docker_object_label(object, REQUEST_LABEL);
    bool is_volume = type == DOCKER_VOLUME;
    if (ledger->by_id && (!request || !text_after(request, release->context->run)))
        return OWNER_UNRELATED;
    if (ledger->by_id && texts_contain(&ledger->news[RELAY_SETTLED], request))
        return is_volume ? OWNER_UNPROVED : OWNER_UNRELATED;
    if (release->context->force || (!ledger->by_id && !is_volume))
        return ledger->by_id && is_volume ? OWNER_UNPROVED : OWNER_RUN;
    *doubt = text_copy(is_volume ? "it has the run's label, but the journal does not show that it "
                                   "was new, so it may hold older data"
                                 : "it has the run's label, but the journal does not have its id");
    return OWNER_DOUBTED;
}

/* For a volume that a selector matches, and that the engine did not list when the run began. */
static enum owner owner_by_age(struct docker_release *release, struct volume_probe *probe,
                               const struct json *volume, char **doubt)
{
    const char *name = docker_object_id(DOCKER_VOLUME, volume);
    if (!volume_is_self_contained(volume) || texts_contain(&release->restored, name))
        return OWNER_UNPROVED;
    bool is_new = true;
    struct error error;
    if (volume_check_age(probe, volume, release->ledger.began, &is_new, &error) < 0 &&
        !release->context->force) {
        *doubt = text_format("it may hold older data, and the age of its folder is not known: %s",
                             error.text);
        return OWNER_DOUBTED;
    }
    if (!is_new)
        texts_add(&release->restored, name);
    return is_new ? OWNER_RUN : OWNER_UNPROVED;
}

enum owner docker_owner(struct docker_release *release, struct volume_probe *probe,
                        const struct resources *known, enum docker_type type,
                        const struct json *object, char **doubt)
{
    const struct docker_ledger *ledger = &release->ledger;
    if (relay_made(release, type, object))
        return OWNER_RUN;
    bool is_labelled = ledger->is_relayed &&
                       text_equal(docker_object_label(object, RUN_LABEL), release->context->run);
    const struct selector *selector = best_match(release, type, object);
    if (is_labelled && (type == DOCKER_VOLUME || !selector))
        return owner_by_label(release, type, object, doubt);
    if (found_earlier(release, known, type, object))
        return OWNER_RUN;
    if (!selector)
        return OWNER_UNRELATED;
    if (was_there_before(release, type, object))
        return OWNER_EARLIER;
    enum owner by_age =
        type == DOCKER_VOLUME ? owner_by_age(release, probe, object, doubt) : OWNER_RUN;
    if (by_age != OWNER_RUN)
        return by_age;
    const char *why = doubt_now(release, selector);
    if (!why)
        return OWNER_RUN;
    *doubt = text_format("it matches --docker-%s %s, but %s", selector_word(selector->type),
                         selector->value, why);
    return OWNER_DOUBTED;
}

/* One look at the engine: what is there, and whose it is. */
#include "teardown/kinds/docker_release.h"

#include <errno.h>

#include "bridge/docker/mounts.h"
#include "teardown/kinds/docker_exec.h"
#include "teardown/kinds/docker_keep.h"
#include "teardown/kinds/docker_relayed.h"

struct survey {
    struct docker_release *release;
    struct docker_engine *engine;
    const struct things *known;
    struct things *found;
    struct texts with_volumes; /* the run's containers that may have anonymous volumes */
    struct keeping keeping;
    int result; /* the first failure, which `error` explains */
    struct error *error;
};

/* Where to explain a failure: nowhere, once an earlier one has been. */
static struct error *first_error(struct survey *survey)
{
    return survey->result == 0 ? survey->error : NULL;
}

static bool succeeded(struct survey *survey, int result)
{
    if (survey->result == 0 && result < 0)
        survey->result = result;
    return result >= 0;
}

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

/* A volume has no id but its name, which a later volume can take. */
static const char *mark_of(enum docker_type type, const struct json *object)
{
    return type == DOCKER_VOLUME ? json_text(json_get(object, "CreatedAt")) : NULL;
}

/* What the relay saw being made without a label. */
static const struct texts *unlabelled(const struct docker_ledger *ledger, enum docker_type type)
{
    static const struct texts none;
    if (type == DOCKER_NETWORK)
        return &none;
    return &ledger->news[type == DOCKER_CONTAINER ? RELAY_CONTAINER : RELAY_VOLUME];
}

static bool is_known(const struct survey *survey, enum docker_type type, const struct json *object)
{
    const char *id = docker_object_id(type, object);
    const struct thing *known = things_find(survey->known, docker_type_name(type), id);
    if (texts_contain(unlabelled(&survey->release->ledger, type), id))
        return true;
    return known && (!known->mark || docker_name_is_generated(id) ||
                     text_equal(known->mark, mark_of(type, object)));
}

/* Of the selectors that match, one that leaves no doubt if there is such a one. */
static const struct selector *best_match(const struct docker_release *release,
                                         enum docker_type type, const struct json *object)
{
    const struct selector *best = NULL;
    for (size_t i = 0; i < release->ledger.selector_count; i++) {
        const struct selector *selector = &release->ledger.selectors[i];
        if (selector_matches(selector, type, object) && (!best || doubt_now(release, best)))
            best = selector;
    }
    return best;
}

/* Adds a thing that is the run's unless it was there first. NULL if it is among the findings. */
static struct thing *add_finding(struct survey *survey, enum docker_type type, const char *id,
                                 const char *name)
{
    const char *kind = docker_type_name(type);
    if (things_find(survey->found, kind, id))
        return NULL;
    bool kept = texts_contain(&survey->release->ledger.before[type], id);
    struct thing *thing =
        things_add(survey->found, kept ? THING_KEPT : THING_REMAINING, kind, id, name);
    const struct thing *attempt = things_find(&survey->release->attempts, kind, id);
    thing->detail = text_copy(kept      ? "it was there before the run"
                              : attempt ? attempt->detail
                                        : NULL);
    return thing;
}

static void judge(struct survey *survey, enum docker_type type, const struct json *object)
{
    const struct docker_release *release = survey->release;
    const struct selector *selector = best_match(release, type, object);
    bool known = is_known(survey, type, object);
    if (!selector && !known)
        return;
    struct thing *thing =
        add_finding(survey, type, docker_object_id(type, object), docker_object_name(object));
    if (thing && type == DOCKER_CONTAINER) {
        thing->image = text_copy(docker_container_image(object));
        thing->status = text_copy(docker_container_state(object));
    }
    if (!thing || thing->state == THING_KEPT ||
        keeping_applies(&survey->keeping, type, object, thing))
        return;
    thing->mark = text_copy(mark_of(type, object));
    const char *doubt = known ? NULL : doubt_now(release, selector);
    if (doubt) {
        thing->state = THING_UNKNOWN;
        thing->remedy = release_sweep_command(release->context, true);
        text_replace(&thing->detail,
                     text_format("it matches --docker-%s %s, but %s", selector_word(selector->type),
                                 selector->value, doubt));
    } else if (type == DOCKER_CONTAINER &&
               docker_may_have_anonymous_volumes(survey->engine, object)) {
        texts_add(&survey->with_volumes, thing->id);
    }
}

/* A name goes to the engine bare. As a pattern or as plain text it then finds at least itself. */
static void ask_for_matches(const struct docker_ledger *ledger, enum docker_type type,
                            struct docker_calls *calls)
{
    for (size_t i = 0; i < ledger->selector_count; i++) {
        const struct selector *selector = &ledger->selectors[i];
        if (selector_applies(selector, type))
            docker_ask_list(calls, type, selector_word(selector->type), selector->value);
    }
}

static void ask_for_known(const struct docker_ledger *ledger, const struct things *known,
                          enum docker_type type, struct docker_calls *calls)
{
    const struct texts *ids = unlabelled(ledger, type);
    for (size_t i = 0; i < ids->count; i++)
        docker_ask_inspect(calls, type, ids->items[i]);
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i]->id && docker_type_named(known->items[i]->kind) == type)
            docker_ask_inspect(calls, type, known->items[i]->id);
}

static void read_list(struct survey *survey, enum docker_type type, const struct docker_call *call)
{
    const struct json *object = NULL;
    succeeded(survey, docker_listed(survey->engine, call, type, &object, first_error(survey)));
    for (; object; object = object->next)
        judge(survey, type, object);
}

static void read_inspection(struct survey *survey, enum docker_type type,
                            const struct docker_call *call)
{
    const struct json *object = NULL;
    succeeded(survey, docker_inspected(survey->engine, call, type, &object, first_error(survey)));
    if (object)
        judge(survey, type, object);
}

static int add_volumes_of(struct survey *survey, const char *id, const struct docker_call *call,
                          struct error *error)
{
    const struct json *container = NULL;
    AUTO_TEXTS names = {0};
    bool borrows = false;
    int result = docker_inspected(survey->engine, call, DOCKER_CONTAINER, &container, error);
    if (container)
        result = docker_anonymous_volumes(survey->engine, container, &names, &borrows, error);
    if (borrows)
        texts_add(&survey->release->borrowers, id);
    for (size_t i = 0; i < names.count; i++)
        add_finding(survey, DOCKER_VOLUME, names.items[i], names.items[i]);
    return result;
}

/* Once a container is gone nothing leads to its volumes, so it stays until they are known. */
static void add_anonymous_volumes(struct survey *survey)
{
    AUTO_CALLS calls = {0};
    for (size_t i = 0; i < survey->with_volumes.count; i++)
        docker_ask_inspect(&calls, DOCKER_CONTAINER, survey->with_volumes.items[i]);
    docker_perform(survey->engine, &calls);
    for (size_t i = 0; i < survey->with_volumes.count; i++) {
        const char *id = survey->with_volumes.items[i];
        if (succeeded(survey, add_volumes_of(survey, id, calls.items[i], first_error(survey))))
            continue;
        struct thing *thing = things_find(survey->found, docker_type_name(DOCKER_CONTAINER), id);
        thing->state = THING_UNKNOWN;
        text_replace(&thing->detail, text_copy("the engine did not say which volumes it has"));
    }
}

/* What another engine does not have proves nothing, and what it has is not the run's. */
static int check_identity(struct docker_release *release, const struct docker_call *call,
                          struct error *error)
{
    struct docker_ledger *ledger = &release->ledger;
    AUTO_FREE char *identity = NULL;
    int result = docker_identity(&release->engine, call, &identity, error);
    if (result < 0 || text_equal(identity, ledger->identity))
        return result;
    if (ledger->identity)
        return error_set(error, EXDEV,
                         "the Docker engine at %s is %s, not %s which the run used (bring that one "
                         "back, or `custody forget %s` if it is gone for good)",
                         ledger->endpoint.host, identity, ledger->identity, release->context->run);
    ledger->identity = text_copy(identity);
    if (!release->context->dry_run)
        docker_ledger_write_identity(ledger, release->context->journal, NULL);
    return 0;
}

static int check_landmark(struct docker_release *release, const struct docker_call *call,
                          struct error *error)
{
    if (call->status == 0)
        return docker_call_failed(&release->engine, call, error);
    if (text_equal(docker_landmark(&release->engine, call), release->ledger.landmark))
        return 0;
    text_replace(&release->ledger.landmark, NULL);
    return -ESTALE;
}

static int get_ready(struct docker_release *release, struct error *error)
{
    if (release->ledger.unusable)
        return error_set(error, EINVAL, "%s", release->ledger.unusable);
    docker_allow(&release->engine, release->gave_up ? DOCKER_LAST_PATIENCE : DOCKER_PATIENCE);
    int result = release->connected ? 0 : docker_connect(&release->engine, error);
    release->connected = result == 0;
    return result;
}

/* Returns -ESTALE if the engine's landmark was not seen, so that it must be asked who it is. */
static int survey_engine(struct docker_release *release, const struct things *known,
                         struct things *found, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *identity =
        release->ledger.landmark ? docker_ask_landmark(&calls) : docker_ask_identity(&calls);
    size_t lists_end[DOCKER_TYPES], inspections_end[DOCKER_TYPES];
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        ask_for_matches(&release->ledger, type, &calls);
        lists_end[type] = calls.count;
        ask_for_known(&release->ledger, known, type, &calls);
        inspections_end[type] = calls.count;
    }
    docker_perform(&release->engine, &calls);
    int result = release->ledger.landmark ? check_landmark(release, identity, error)
                                          : check_identity(release, identity, error);
    if (result < 0)
        return result;

    struct survey survey = {release, &release->engine, known,
                            found,   .error = error,   .keeping.rules = &release->ledger.keeps};
    size_t next = 1;
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        while (next < lists_end[type])
            read_list(&survey, type, calls.items[next++]);
        while (next < inspections_end[type])
            read_inspection(&survey, type, calls.items[next++]);
        if (type == DOCKER_CONTAINER)
            add_anonymous_volumes(&survey);
    }
    if (survey.result == 0)
        survey.result = docker_exec_survey(release, found, error);
    keeping_free(&survey.keeping);
    texts_free(&survey.with_volumes);
    return survey.result;
}

int docker_survey(struct docker_release *release, const struct things *known, struct things *found,
                  struct error *error)
{
    int result = get_ready(release, error);
    if (result == 0)
        result = docker_relayed_check_pending(release, found, error);
    if (result == 0)
        result = survey_engine(release, known, found, error);
    return result == -ESTALE ? survey_engine(release, known, found, error) : result;
}

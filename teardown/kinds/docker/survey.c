/* One look at the engine: what is there, and whose it is. */
#include "teardown/kinds/docker/release.h"

#include <errno.h>

#include "bridge/docker/mounts.h"
#include "bridge/docker/volume_mark.h"
#include "teardown/kinds/docker/buildkit.h"
#include "teardown/kinds/docker/exec.h"
#include "teardown/kinds/docker/holders.h"
#include "teardown/kinds/docker/keep.h"
#include "teardown/kinds/docker/owner.h"
#include "teardown/kinds/docker/relayed.h"

struct survey {
    struct docker_release *release;
    struct docker_engine *engine;
    const struct resources *known;
    struct resources *found;
    struct texts with_volumes; /* the run's containers that may have anonymous volumes */
    struct keeping keeping;
    struct docker_holders holders;
    struct volume_probe probe;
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

/* Adds a resource that is the run's. NULL if it is among the findings. */
static struct resource *add_finding(struct survey *survey, enum docker_type type, const char *id,
                                    const char *name)
{
    const char *kind = docker_type_name(type);
    if (resources_find(survey->found, kind, id))
        return NULL;
    struct resource *resource = resources_add(survey->found, RESOURCE_REMAINING, kind, id, name);
    const struct resource *attempt = resources_find(&survey->release->attempts, kind, id);
    resource->detail = text_copy(attempt ? attempt->detail : NULL);
    return resource;
}

static void note_container(struct survey *survey, const char *id, const struct json *container)
{
    struct docker_release *release = survey->release;
    if (release->ledger.is_relayed)
        docker_holders_note(&survey->holders, container);
    /* The relay has told of its volumes, so they go one by one, each on its own proof. */
    if (texts_contain(&release->ledger.news[RELAY_MADE], id))
        texts_add(&release->borrowers, id);
    else if (docker_may_have_anonymous_volumes(survey->engine, container))
        texts_add(&survey->with_volumes, id);
}

static void judge(struct survey *survey, enum docker_type type, const struct json *object)
{
    struct docker_release *release = survey->release;
    const char *id = docker_object_id(type, object);
    AUTO_FREE char *doubt = NULL;
    if (resources_find(survey->found, docker_type_name(type), id))
        return;
    enum owner owner = docker_owner(release, &survey->probe, survey->known, type, object, &doubt);
    if (owner == OWNER_UNRELATED)
        return;
    struct resource *resource = add_finding(survey, type, id, docker_object_name(object));
    if (type == DOCKER_CONTAINER) {
        resource->image = text_copy(docker_container_image(object));
        resource->status = text_copy(docker_container_state(object));
    }
    if (owner == OWNER_EARLIER) {
        resource->state = RESOURCE_KEPT;
        text_replace(&resource->detail, text_copy("it was there before the run"));
    } else if (keeping_applies(&survey->keeping, type, object, resource)) {
        return;
    } else if (owner == OWNER_UNPROVED) {
        keeping_spare(&survey->keeping, resource,
                      text_copy("it may hold data that the run did not write"));
    } else if (owner == OWNER_DOUBTED) {
        resource->state = RESOURCE_UNKNOWN;
        resource->remedy = release_sweep_command(release->context, true);
        text_replace(&resource->detail, text_copy(doubt));
    } else if (type == DOCKER_VOLUME) {
        resource->generation = volume_generation(survey->engine, object);
    } else if (type == DOCKER_CONTAINER) {
        note_container(survey, id, object);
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
    /* An outer run's relay may have replaced the label. */
    if (type != DOCKER_VOLUME && ledger->news[RELAY_MADE].count > 0)
        docker_ask_list(calls, type, NULL, NULL);
}

static void ask_for_known(const struct docker_ledger *ledger, const struct resources *known,
                          enum docker_type type, struct docker_calls *calls)
{
    AUTO_TEXTS volumes = {0};
    if (type == DOCKER_VOLUME)
        docker_relayed_volumes(ledger, &volumes);
    const struct texts *ids = type == DOCKER_CONTAINER ? &ledger->news[RELAY_CONTAINER] : &volumes;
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
        if (!texts_contain(&survey->release->ledger.before[DOCKER_VOLUME], names.items[i]))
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
        struct resource *resource =
            resources_find(survey->found, docker_type_name(DOCKER_CONTAINER), id);
        resource->state = RESOURCE_UNKNOWN;
        text_replace(&resource->detail, text_copy("the engine did not say which volumes it has"));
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

static int check_fingerprint(struct docker_release *release, const struct docker_call *call,
                             struct error *error)
{
    if (call->status == 0)
        return docker_call_failed(&release->engine, call, error);
    if (text_equal(docker_fingerprint(&release->engine, call), release->ledger.engine_fingerprint))
        return 0;
    text_replace(&release->ledger.engine_fingerprint, NULL);
    return -ESTALE;
}

static int get_ready(struct docker_release *release, struct error *error)
{
    if (release->ledger.unusable)
        return error_set(error, EINVAL, "%s", release->ledger.unusable);
    docker_allow(&release->engine, release->gave_up ? DOCKER_LAST_TIMEOUT : DOCKER_TIMEOUT);
    int result = release->connected ? 0 : docker_connect(&release->engine, error);
    release->connected = result == 0;
    return result;
}

/* Returns -ESTALE if the engine's fingerprint was not seen, so that it must be asked for its id. */
static int survey_engine(struct docker_release *release, const struct resources *known,
                         struct resources *found, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *identity = release->ledger.engine_fingerprint
                                             ? docker_ask_fingerprint(&calls)
                                             : docker_ask_identity(&calls);
    size_t lists_end[DOCKER_TYPES], inspections_end[DOCKER_TYPES];
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        ask_for_matches(&release->ledger, type, &calls);
        lists_end[type] = calls.count;
        ask_for_known(&release->ledger, known, type, &calls);
        inspections_end[type] = calls.count;
    }
    docker_perform(&release->engine, &calls);
    int result = release->ledger.engine_fingerprint ? check_fingerprint(release, identity, error)
                                                    : check_identity(release, identity, error);
    if (result < 0)
        return result;

    struct survey survey = {
        release,
        &release->engine,
        known,
        found,
        .error = error,
        .probe = {.engine = &release->engine, .run = release->context->run},
        .keeping = {.rules = &release->ledger.keeps, .notices = &release->notices}};
    size_t next = 1;
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        while (next < lists_end[type])
            read_list(&survey, type, calls.items[next++]);
        while (next < inspections_end[type])
            read_inspection(&survey, type, calls.items[next++]);
        if (type != DOCKER_CONTAINER)
            continue;
        add_anonymous_volumes(&survey);
        succeeded(&survey, docker_holders_keep(&survey.holders, release, &survey.keeping, found,
                                               first_error(&survey)));
    }
    AUTO_FREE char *probe = volume_probe_close(&survey.probe);
    if (probe)
        add_finding(&survey, DOCKER_CONTAINER, probe, NULL);
    if (survey.result == 0)
        survey.result = docker_exec_survey(release, found, error);
    keeping_free(&survey.keeping);
    free(survey.holders.items);
    texts_free(&survey.with_volumes);
    return survey.result;
}

int docker_survey(struct docker_release *release, const struct resources *known,
                  struct resources *found, struct error *error)
{
    int result = get_ready(release, error);
    if (result == 0)
        result = docker_relayed_check_pending(release, found, error);
    if (result == 0)
        docker_buildkit_wait(release);
    if (result == 0)
        result = survey_engine(release, known, found, error);
    return result == -ESTALE ? survey_engine(release, known, found, error) : result;
}

#include "teardown/kinds/agentenv.h"

#include "bridge/agentenv/folder.h"
#include "bridge/agentenv/profile.h"
#include "bridge/docker/images.h"
#include "helper/base/quote.h"
#include "helper/base/remove_tree.h"
#include "teardown/kinds/directory.h"
#include "teardown/kinds/docker/docker.h"
#include "teardown/kinds/docker/release.h"

#define IMAGE "image"
#define DIRECTORY "directory"

struct agentenv {
    const char *path;
    void *folder;                 /* the directory kind's state for it */
    struct docker_release docker; /* with the sandboxes' selectors in place of the run's */
    struct texts sandboxes;
    struct texts selected; /* the selectors' values */
    bool is_lost;          /* the folder went before any release had read it */
};

int agentenv_create_folder(struct journal *journal, const char *path, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, agentenv_kind.name, "", "agentenv_sandboxes");
    record_add(&record, "path", path);
    int result = journal_append(journal, &record, JOURNAL_DURABLE, error);
    return result < 0 ? result : directory_make(path, error);
}

const char *agentenv_folder_of(const struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(record_get(journal->records[i], "own"), agentenv_kind.name))
            return record_get(journal->records[i], "path");
    return NULL;
}

static void *open_agentenv(const struct holding *holding, const struct release_context *context)
{
    struct agentenv *agentenv = memory_new(sizeof *agentenv);
    agentenv->path = holding_get(holding, "path");
    agentenv->folder = directory_kind.open(holding, context);
    struct docker_release *docker = &agentenv->docker;
    docker->context = context;
    docker_ledger_read_journal(&docker->ledger, context->journal);
    docker->engine.endpoint = &docker->ledger.endpoint;
    /* What went through the relay is the Docker kind's to deal with, and to report. */
    for (size_t i = 0; i < RELAY_NEWS_COUNT; i++)
        texts_free(&docker->ledger.news[i]);
    return agentenv;
}

static void close_agentenv(void *self)
{
    struct agentenv *agentenv = self;
    directory_kind.close(agentenv->folder);
    docker_ledger_free(&agentenv->docker.ledger);
    texts_free(&agentenv->docker.borrowers);
    resources_free(&agentenv->docker.attempts);
    texts_free(&agentenv->sandboxes);
    texts_free(&agentenv->selected);
    free(agentenv);
}

static void add_selector(struct agentenv *agentenv, enum selector_type type, const char *template,
                         char *value)
{
    texts_adopt(&agentenv->selected, value);
    docker_ledger_add(&agentenv->docker.ledger, (struct selector){type, template, value});
}

/* As if each sandbox had been named by a handshake. */
static void select_sandboxes(struct agentenv *agentenv)
{
    struct docker_ledger *ledger = &agentenv->docker.ledger;
    free(ledger->selectors);
    ledger->selectors = NULL;
    ledger->selector_count = 0;
    texts_free(&agentenv->selected);
    for (size_t i = 0; i < agentenv->sandboxes.count; i++) {
        const char *id = agentenv->sandboxes.items[i];
        add_selector(agentenv, SELECTOR_NAME, AGENTENV_CONTAINER_NAME,
                     text_format(AGENTENV_CONTAINER_PREFIX "%s", id));
        add_selector(agentenv, SELECTOR_LABEL, AGENTENV_LABEL,
                     text_format(AGENTENV_LABEL_KEY "=%s", id));
    }
}

/* With the folder lost, nothing tells what the run's sandboxes made from what others did. */
static void doubt(struct resources *found, const char *kind, const char *id, const char *name)
{
    struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, kind, id, name);
    resource->detail = text_copy("the folder that named the run's sandboxes is gone, so this may "
                                 "be theirs; remove it, or forget the run");
    resource->remedy = text_copy("custody doctor agentenv");
}

static int find_images(struct agentenv *agentenv, const struct resources *known,
                       struct resources *found, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_images(&calls, AGENTENV_LABEL_KEY);
    docker_perform(&agentenv->docker.engine, &calls);
    const struct json *image = NULL;
    int result = docker_images_listed(&agentenv->docker.engine, call, &image, error);
    for (; image; image = image->next) {
        const char *id = docker_image_id(image);
        const char *sandbox = json_text(json_get(json_get(image, "Labels"), AGENTENV_LABEL_KEY));
        if ((sandbox && texts_contain(&agentenv->sandboxes, sandbox)) ||
            resources_find(known, IMAGE, id))
            resources_add(found, RESOURCE_REMAINING, IMAGE, id, docker_image_name(image));
        else if (sandbox && agentenv->is_lost)
            doubt(found, IMAGE, id, docker_image_name(image));
    }
    return result;
}

static int find_in_docker(struct agentenv *agentenv, const struct resources *known,
                          struct resources *found, struct error *error)
{
    const struct docker_ledger *ledger = &agentenv->docker.ledger;
    /* What an engine that was never there means for the verdict is the Docker kind's to say. */
    if (ledger->absent && !ledger->identity && docker_endpoint_absent(&ledger->endpoint))
        return 0;
    select_sandboxes(agentenv);
    int result = docker_survey(&agentenv->docker, known, found, error);
    return result < 0 ? result : find_images(agentenv, known, found, error);
}

static int find_staged(const struct agentenv *agentenv, const struct resources *known,
                       struct resources *found, struct error *error)
{
    AUTO_TEXTS paths = {0};
    int result = agentenv_list_entries(AGENTENV_STAGING, &paths, error);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *sandbox = agentenv_stager_of(paths.items[i]);
        if ((sandbox && texts_contain(&agentenv->sandboxes, sandbox)) ||
            resources_find(known, DIRECTORY, paths.items[i]))
            resources_add(found, RESOURCE_REMAINING, DIRECTORY, paths.items[i], NULL);
        else if (sandbox && agentenv->is_lost)
            doubt(found, DIRECTORY, paths.items[i], NULL);
    }
    return result;
}

static int find_sandboxes(struct agentenv *agentenv, const struct resources *known,
                          struct resources *found, struct error *error)
{
    int result = agentenv_list_sandboxes(agentenv->path, &agentenv->sandboxes, error);
    size_t known_folders = resources_find(known, DIRECTORY, agentenv->path) ? 1 : 0;
    agentenv->is_lost = !known_folders && !resources_find(found, DIRECTORY, agentenv->path) &&
                        !agentenv->docker.context->never_started;
    if (result < 0 ||
        (agentenv->sandboxes.count == 0 && known->count == known_folders && !agentenv->is_lost))
        return result;
    result = find_staged(agentenv, known, found, error);
    return result < 0 ? result : find_in_docker(agentenv, known, found, error);
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    struct agentenv *agentenv = self;
    if (directory_kind.look(agentenv->folder, known, found) != LOOK_DONE)
        return LOOK_FAILED;
    struct resource *folder = resources_find(found, DIRECTORY, agentenv->path);

    struct error error;
    int result = find_sandboxes(agentenv, known, found, &error);
    if (result < 0)
        resources_add(found, RESOURCE_UNKNOWN, "sandbox", NULL, "agentenv")->detail =
            text_copy(error.text);
    for (size_t i = 0; folder && i < found->count; i++) {
        if (found->items[i] != folder && resource_is_left(found->items[i])) {
            folder->state = RESOURCE_KEPT;
            text_replace(&folder->detail, text_copy("it names sandboxes that are not yet gone"));
        }
    }
    return result < 0 ? LOOK_PARTIAL : LOOK_DONE;
}

static void remove_image(struct docker_release *docker, struct resource *image)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_remove_image(&calls, image->id);
    docker_perform(&docker->engine, &calls);
    text_replace(&image->detail, text_copy(call->problem));
}

static void remove_staged(struct resource *staged)
{
    struct removal_failure trouble = {0};
    if (!remove_tree(staged->id, &trouble))
        text_replace(&staged->detail, text_format("cannot remove %s", trouble.obstacle));
    free(trouble.obstacle);
}

static void remove_resources(void *self, struct resource *const *resources, size_t count)
{
    struct agentenv *agentenv = self;
    if (agentenv->docker.connected)
        docker_remove(&agentenv->docker, resources, count);
    for (size_t i = 0; i < count; i++) {
        if (text_equal(resources[i]->id, agentenv->path))
            directory_kind.remove(agentenv->folder, &resources[i], 1);
        else if (text_equal(resources[i]->kind, DIRECTORY))
            remove_staged(resources[i]);
        else if (text_equal(resources[i]->kind, IMAGE))
            remove_image(&agentenv->docker, resources[i]);
    }
}

static char *remedy(void *self, const struct resource *resource)
{
    struct agentenv *agentenv = self;
    if (text_equal(resource->id, agentenv->path))
        return directory_kind.remedy(agentenv->folder, resource);
    if (resource->state != RESOURCE_REMAINING)
        return NULL;
    struct buf command = {0};
    if (text_equal(resource->kind, DIRECTORY)) {
        buf_add_text(&command, "rm -rf --one-file-system ");
    } else if (text_equal(resource->kind, IMAGE)) {
        docker_endpoint_command(&agentenv->docker.ledger.endpoint, &command);
        buf_add_text(&command, " image rm -f ");
    } else {
        return docker_kind.remedy(&agentenv->docker, resource);
    }
    quote_shell(&command, resource->id);
    return buf_take(&command);
}

const struct resource_kind agentenv_kind = {
    .name = "agentenv",
    .outside = true,
    .open = open_agentenv,
    .look = look,
    .remove = remove_resources,
    .remedy = remedy,
    .close = close_agentenv,
};

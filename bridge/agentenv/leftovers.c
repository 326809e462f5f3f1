#include "bridge/agentenv/leftovers.h"

#include "bridge/agentenv/folder.h"
#include "bridge/agentenv/profile.h"
#include "bridge/docker/discover.h"
#include "bridge/docker/images.h"
#include "bridge/docker/relay/label.h"
#include "helper/base/quote.h"

#define TIMEOUT (10 * SECOND)

struct search {
    agentenv_visit *visit;
    void *context;
    struct docker_engine engine;
};

/* A sandbox's main container has no label, and nor has its compose stack: only the names tell. */
static char *sandbox_of(const struct json *labels, const char *name)
{
    const char *label = json_text(json_get(labels, AGENTENV_LABEL_KEY));
    if (label)
        return text_copy(label);
    return text_after(name, AGENTENV_CONTAINER_PREFIX) ? agentenv_sandbox_in(name) : NULL;
}

static void visit_object(const struct search *search, const char *kind, const char *name,
                         const struct json *object)
{
    const struct json *labels = json_get(object, "Labels");
    AUTO_FREE char *sandbox = sandbox_of(labels, name);
    if (!sandbox)
        return;
    AUTO_BUF remedy = {0};
    docker_endpoint_command(search->engine.endpoint, &remedy);
    if (text_equal(kind, docker_type_name(DOCKER_CONTAINER)))
        buf_add_text(&remedy, " rm -f -v ");
    else
        buf_format(&remedy, " %s rm ", kind);
    quote_shell(&remedy, name);
    const char *run = json_text(json_get(labels, RUN_LABEL));
    search->visit(&(struct agentenv_leftover){kind, name, sandbox, run, remedy.data},
                  search->context);
}

static int search_engine(struct search *search, struct error *error)
{
    struct docker_engine *engine = &search->engine;
    AUTO_CALLS calls = {0};
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        docker_ask_list(&calls, type, NULL, NULL);
    const struct docker_call *images = docker_ask_images(&calls, AGENTENV_LABEL_KEY);
    docker_perform(engine, &calls);

    const struct json *object = NULL;
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        int result = docker_listed(engine, calls.items[type], type, &object, error);
        if (result < 0)
            return result;
        for (; object; object = object->next) {
            const char *name = docker_object_name(object);
            visit_object(search, docker_type_name(type),
                         name ? name : docker_object_id(type, object), object);
        }
    }
    int result = docker_images_listed(engine, images, &object, error);
    for (; object; object = object->next) {
        const char *name = docker_image_name(object);
        visit_object(search, "image", name ? name : docker_image_id(object), object);
    }
    return result;
}

static int search_folder(const struct search *search, const char *folder,
                         char *(*sandbox_at)(const char *path), struct error *error)
{
    AUTO_TEXTS paths = {0};
    int result = agentenv_list_entries(folder, &paths, error);
    texts_sort(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *sandbox = sandbox_at(paths.items[i]);
        AUTO_BUF remedy = {0};
        buf_add_text(&remedy, "rm -rf --one-file-system ");
        quote_shell(&remedy, paths.items[i]);
        struct agentenv_leftover leftover = {"folder", paths.items[i], sandbox, NULL, remedy.data};
        if (sandbox)
            search->visit(&leftover, search->context);
    }
    return result;
}

static int search_folders(const struct search *search, struct error *error)
{
    const char *chosen = getenv("AGENT_ENV_LOCAL_SANDBOX_DIR");
    const char *home = getenv("HOME");
    AUTO_FREE char *root = chosen && *chosen
                               ? text_copy(chosen)
                               : text_format("%s/.agent-env-sandboxes", home ? home : "");
    int result = search_folder(search, root, agentenv_sandbox_in, error);
    return result < 0 ? result : search_folder(search, AGENTENV_STAGING, agentenv_stager_of, error);
}

int agentenv_each_leftover(agentenv_visit *visit, void *context, struct error *error)
{
    AUTO_ENDPOINT endpoint = {0};
    struct search search = {visit, context, {.endpoint = &endpoint}};
    int result = docker_discover(&endpoint, error);
    if (result == 0 && !docker_endpoint_absent(&endpoint)) {
        docker_allow(&search.engine, TIMEOUT);
        result = docker_connect(&search.engine, error);
        if (result == 0)
            result = search_engine(&search, error);
    }
    int in_folders = search_folders(&search, result < 0 ? NULL : error);
    return result < 0 ? result : in_folders;
}

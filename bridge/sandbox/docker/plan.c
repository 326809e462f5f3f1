#include "bridge/sandbox/docker/plan.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bridge/sandbox/docker/pull.h"
#include "bridge/sandbox/inside/static_program.h"
#include "bridge/sandbox/json_patch.h"
#include "helper/base/quote.h"

const struct json_names engine_names = {.tables = "Labels Sysctls Tmpfs StorageOpt Annotations",
                                        .ignores_case = true};

void docker_plan_free(struct docker_plan *plan)
{
    free(plan->user);
    free(plan->directory);
    free(plan->home);
    *plan = (struct docker_plan){0};
}

char *docker_plan_asked_user(const struct sandbox_settings *settings)
{
    return settings->host_user ? text_format("%u:%u", getuid(), getgid())
                               : text_copy(settings->user);
}

bool docker_plan_is_root(const char *user)
{
    AUTO_FREE char *name = user ? text_copy_bytes(user, strcspn(user, ":")) : NULL;
    return !name || text_equal(name, "0") || text_equal(name, "root");
}

/* The slashes in a name are part of the path. */
static const struct docker_call *ask_for_image(struct docker_client *client, const char *name)
{
    struct buf path = {0};
    AUTO_TEXTS parts = {0};
    texts_split(&parts, name, "/");
    buf_add_text(&path, "/images/");
    for (size_t i = 0; i < parts.count; i++) {
        quote_url(&path, parts.items[i]);
        buf_add_byte(&path, '/');
    }
    buf_add_text(&path, "json");
    return docker_client_call(client, "GET", buf_take(&path), NULL);
}

static const struct json *obtain_image(struct docker_client *client, struct sandbox *sandbox,
                                       struct error *error)
{
    const struct docker_call *call = ask_for_image(client, sandbox->settings->image);
    if (call->status == 404) {
        if (pull_image(sandbox, error) < 0)
            return NULL;
        call = ask_for_image(client, sandbox->settings->image);
    }
    if (call->status == 200 && call->json)
        return call->json;
    docker_call_failed(&client->engine, call, error);
    return NULL;
}

/* What --set puts in the create request. */
static int read_extras(const struct texts *extras, struct json **request, struct error *error)
{
    AUTO_BUF text = {0};
    buf_add_text(&text, "{}");
    for (size_t i = 0; i < extras->count; i++)
        if (json_patch(&text, &engine_names, extras->items[i], error) < 0)
            return -EINVAL;
    return json_parse(text.data, text.length, request, error);
}

/* Engines match a field's name in any case. */
static const struct json *field(const struct json *object, const char *name)
{
    const struct json *member = json_is(object, JSON_OBJECT) ? json_first(object) : NULL;
    while (member && strcasecmp(member->key, name) != 0)
        member = member->next;
    return member;
}

static const char *text_field(const struct json *object, const char *name)
{
    const char *text = json_text(field(object, name));
    return text && *text ? text : NULL;
}

static const char *home_in(const struct json *config)
{
    const char *home = NULL;
    for (const struct json *item = json_first(field(config, "Env")); item; item = item->next)
        if (json_text(item) && text_after(json_text(item), "HOME="))
            home = text_after(json_text(item), "HOME=");
    return home;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static void choose_user(struct docker_plan *plan, const struct sandbox *sandbox,
                        const struct json *request, const struct json *config)
{
    AUTO_FREE char *asked = docker_plan_asked_user(sandbox->settings);
    const struct json *host = field(request, "HostConfig");
    plan->user =
        text_copy(either(asked, either(text_field(request, "User"), text_field(config, "User"))));
    plan->has_own_home = !docker_plan_is_root(plan->user) &&
                         (sandbox->files || (asked && strspn(asked, "0123456789")));
    /* With a store of files, the home folder must be where that is mounted. */
    const char *usual = sandbox->files ? ROOT_HOME : home_in(config);
    plan->home = text_copy(either(home_in(request), plan->has_own_home ? USER_HOME : usual));
    plan->can_change_users =
        !sandbox->settings->host_user && !field(host, "CapAdd") && !field(host, "GroupAdd");
}

int docker_plan_make(struct docker_client *client, struct sandbox *sandbox,
                     struct docker_plan *plan, struct error *error)
{
    AUTO_JSON *request = NULL;
    if (read_extras(&sandbox->settings->extras, &request, error) < 0)
        return -EINVAL;
    const struct json *image = obtain_image(client, sandbox, error);
    if (!image)
        return -EIO;
    const struct json *config = json_get(image, "Config");
    choose_user(plan, sandbox, request, config);
    bool has_workspace = sandbox->settings->mount_cwd || sandbox->files;
    const char *usual = has_workspace ? NULL : text_field(config, "WorkingDir");
    plan->directory =
        text_copy(either(text_field(request, "WorkingDir"), either(usual, WORKSPACE)));
    plan->is_read_only = json_is(field(field(request, "HostConfig"), "ReadonlyRootfs"), JSON_TRUE);
    AUTO_FREE char *program = static_program_path();
    plan->has_inside =
        program && static_program_runs_on(either(text_field(image, "Architecture"), ""));
    plan->mounts_program = plan->has_inside && plan->can_change_users && !plan->is_read_only &&
                           sandbox->role == SANDBOX_OWN && !sandbox->files &&
                           !client->engine.is_podman && docker_endpoint_socket(&client->endpoint);
    return 0;
}

void docker_plan_store(const struct docker_plan *plan, struct sandbox *sandbox)
{
    sandbox_set(sandbox, "usual_user", plan->user);
    sandbox_set(sandbox, "directory", plan->directory);
    sandbox_set(sandbox, "home", plan->home);
    sandbox_set(sandbox, "own_home", plan->has_own_home ? "yes" : NULL);
    sandbox_set(sandbox, "inside", plan->has_inside ? "yes" : NULL);
    sandbox_set(sandbox, "changes_users", plan->can_change_users ? "yes" : NULL);
    sandbox_set(sandbox, "mounts_program", plan->mounts_program ? "yes" : NULL);
    sandbox_set(sandbox, "read_only", plan->is_read_only ? "yes" : NULL);
}

void docker_plan_recall(const struct sandbox *sandbox, struct docker_plan *plan)
{
    *plan = (struct docker_plan){
        .user = text_copy(sandbox_get(sandbox, "usual_user")),
        .directory = text_copy(either(sandbox_get(sandbox, "directory"), WORKSPACE)),
        .home = text_copy(sandbox_get(sandbox, "home")),
        .has_own_home = sandbox_get(sandbox, "own_home"),
        .has_inside = sandbox_get(sandbox, "inside"),
        .can_change_users = sandbox_get(sandbox, "changes_users"),
        .mounts_program = sandbox_get(sandbox, "mounts_program"),
        .is_read_only = sandbox_get(sandbox, "read_only"),
    };
}

void docker_plan_folders(const struct docker_plan *plan, struct texts *folders)
{
    texts_add(folders, "/tmp");
    if (text_equal(plan->directory, WORKSPACE))
        texts_add(folders, WORKSPACE);
    if (plan->has_own_home)
        texts_add(folders, USER_HOME);
}

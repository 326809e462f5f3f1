#include "bridge/sandbox/docker/recipe.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bridge/sandbox/docker/docker.h"
#include "bridge/sandbox/inside/static_program.h"
#include "bridge/sandbox/json_patch.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/file.h"
#include "helper/base/json_writer.h"

#define DEFAULT_SHM_SIZE (1 << 30)

struct recipe {
    const struct sandbox *sandbox;
    const struct sandbox_settings *settings;
    struct json_writer writer;
    const struct docker_plan *plan;
    struct texts targets; /* the places where something is mounted so far */
};

void recipe_store_volumes(const struct sandbox *files, struct texts *names)
{
    texts_adopt(names, text_format("%s-workspace", files->name));
    texts_adopt(names, text_format("%s-home", files->name));
}

/* Returns whether the place was free. */
static bool take_place(struct recipe *recipe, const char *target)
{
    size_t length = strcspn(target, ":");
    while (length > 1 && target[length - 1] == '/')
        length--;
    AUTO_FREE char *place = text_copy_bytes(target, length);
    bool was_free = !texts_contain(&recipe->targets, place);
    texts_add(&recipe->targets, place);
    return was_free;
}

/* The engine would make a missing source, as root, and nothing would remove it. */
static int put_volume(struct recipe *recipe, const char *volume, bool is_here, struct error *error)
{
    const char *colon = strchr(volume, ':');
    if (!colon || colon == volume || colon[1] != '/')
        return error_set(error, EINVAL, "--volume needs SOURCE:/TARGET[:ro], not '%s'", volume);
    AUTO_FREE char *source = text_copy_bytes(volume, (size_t)(colon - volume));
    if (source[0] == '.' || strchr(source, '/'))
        text_replace(&source, path_absolute(source));
    bool is_local_path = is_here && source[0] == '/';
    AUTO_FREE char *real = is_local_path ? realpath(source, NULL) : NULL;
    if (is_local_path && !real && errno == ENOENT)
        return error_from_errno(error, "cannot mount %s", source);
    AUTO_FREE char *bind = text_format("%s%s", real ? real : source, colon);
    take_place(recipe, colon + 1);
    json_put_text(&recipe->writer, NULL, bind);
    return 0;
}

static void put_store(struct recipe *recipe)
{
    const char *places[] = {WORKSPACE, recipe->plan->has_own_home ? USER_HOME : ROOT_HOME};
    AUTO_TEXTS volumes = {0};
    recipe_store_volumes(recipe->sandbox->files, &volumes);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *bind = text_format("%s:%s", volumes.items[i], places[i]);
        if (take_place(recipe, places[i]))
            json_put_text(&recipe->writer, NULL, bind);
    }
}

static void put_bind(struct recipe *recipe, const char *source, const char *target,
                     bool is_read_only)
{
    struct json_writer *writer = &recipe->writer;
    take_place(recipe, target);
    json_begin_object(writer, NULL);
    json_put_text(writer, "Type", "bind");
    json_put_text(writer, "Source", source);
    json_put_text(writer, "Target", target);
    json_put_bool(writer, "ReadOnly", is_read_only);
    json_end_object(writer);
}

/* Not among the Binds, where a colon in a path would end it, and a missing source would be made. */
static void put_own_binds(struct recipe *recipe)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *program = static_program_path();
    json_begin_array(&recipe->writer, "Mounts");
    if (recipe->settings->mount_cwd)
        put_bind(recipe, here, WORKSPACE, false);
    if (recipe->plan->mounts_program)
        put_bind(recipe, program, PROGRAM, true);
    json_end_array(&recipe->writer);
}

static void put_in_memory(struct recipe *recipe, const char *folder, const char *options)
{
    if (take_place(recipe, folder))
        json_put_text(&recipe->writer, folder, options);
}

static void put_temporary_folders(struct recipe *recipe)
{
    json_begin_object(&recipe->writer, "Tmpfs");
    /* Only `custody exec` uses it, and each mount slows the start. */
    if (!recipe->sandbox->only_command || recipe->sandbox->role == SANDBOX_SHARED)
        put_in_memory(recipe, SCRATCH, "rw,noexec,nosuid,size=16m,mode=1777");
    if (recipe->plan->is_read_only) {
        put_in_memory(recipe, "/tmp", "rw,exec,nosuid,size=512m,mode=1777");
        put_in_memory(recipe, "/var/tmp", "rw,exec,nosuid,size=256m,mode=1777");
        put_in_memory(recipe, "/run", "rw,noexec,nosuid,size=64m");
    }
    json_end_object(&recipe->writer);
}

/* With a read-only root, only a volume can be uploaded to or worked in. */
static void put_anonymous_volumes(struct recipe *recipe)
{
    const struct docker_plan *plan = recipe->plan;
    const char *places[] = {plan->has_inside ? PROGRAM_FOLDER : NULL,
                            text_equal(plan->directory, WORKSPACE) ? WORKSPACE : NULL,
                            plan->has_own_home ? USER_HOME : NULL};
    json_begin_object(&recipe->writer, "Volumes");
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && take_place(recipe, places[i]))
            json_put_raw(&recipe->writer, places[i], "{}");
    json_end_object(&recipe->writer);
}

static int put_mounts(struct recipe *recipe, const struct docker_client *client,
                      struct error *error)
{
    const struct texts *volumes = &recipe->settings->volumes;
    put_own_binds(recipe);
    json_begin_array(&recipe->writer, "Binds");
    for (size_t i = 0; i < volumes->count; i++)
        if (put_volume(recipe, volumes->items[i], docker_endpoint_socket(&client->endpoint), error))
            return -EINVAL;
    if (recipe->sandbox->files)
        put_store(recipe);
    json_end_array(&recipe->writer);
    put_temporary_folders(recipe);
    return 0;
}

/* Docker drops a limit that its kernel cannot enforce, with no more than a warning. */
static bool lacks(const struct docker_client *client, const char *feature)
{
    return !client->engine.is_podman && json_is(json_get(client->info, feature), JSON_FALSE);
}

static bool uses_containerd_store(const struct docker_client *client)
{
    for (const struct json *row = json_first(json_get(client->info, "DriverStatus")); row;
         row = row->next)
        for (const struct json *cell = json_first(row); cell; cell = cell->next)
            if (json_text(cell) && text_after(json_text(cell), "io.containerd.snapshotter"))
                return true;
    return false;
}

int recipe_check(const struct sandbox_settings *settings, const struct docker_client *client,
                 struct error *error)
{
    const char *option = settings->memory && lacks(client, "MemoryLimit") ? "memory"
                         : settings->cpus && lacks(client, "CpuCfsQuota") ? "cpus"
                         : settings->cpuset && lacks(client, "CPUSet")    ? "cpuset"
                         : settings->pids && lacks(client, "PidsLimit")   ? "pids"
                                                                          : NULL;
    if (option)
        return error_set(error, ENOTSUP, "Docker at %s cannot enforce --%s: it has no such cgroup",
                         client->endpoint.host, option);
    if (settings->disk && uses_containerd_store(client))
        return error_set(
            error, ENOTSUP,
            "Docker at %s cannot enforce --disk: its containerd image store ignores it",
            client->endpoint.host);
    if (settings->cpus && strtod(settings->cpus, NULL) > 1e6)
        return error_set(error, EINVAL, "no machine has --cpus %s", settings->cpus);
    if (settings->host_user && settings->user)
        return error_set(error, EINVAL, "give either --host-user or --user");
    return 0;
}

static void put_limits(struct recipe *recipe, const struct docker_client *client)
{
    const struct sandbox_settings *settings = recipe->settings;
    struct json_writer *writer = &recipe->writer;
    if (!lacks(client, "PidsLimit"))
        json_put_integer(writer, "PidsLimit",
                         settings->pids ? settings->pids : DOCKER_DEFAULT_PIDS);
    json_put_integer(writer, "ShmSize", settings->shm_size ? settings->shm_size : DEFAULT_SHM_SIZE);
    if (settings->memory) {
        json_put_integer(writer, "Memory", settings->memory);
        json_put_integer(writer, "MemorySwap", settings->memory);
    }
    if (settings->cpuset)
        json_put_text(writer, "CpusetCpus", settings->cpuset);
    if (settings->cpus) {
        json_put_integer(writer, "CpuPeriod", 100000);
        json_put_integer(writer, "CpuQuota", (int64_t)(strtod(settings->cpus, NULL) * 1e5 + 0.999));
    }
    if (settings->disk) {
        AUTO_FREE char *size = text_format("{\"size\":\"%lld\"}", (long long)settings->disk);
        json_put_raw(writer, "StorageOpt", size);
    }
}

static int put_host_config(struct recipe *recipe, const struct docker_client *client,
                           bool with_init, struct error *error)
{
    struct json_writer *writer = &recipe->writer;
    json_begin_object(writer, "HostConfig");
    json_put_bool(writer, "AutoRemove", recipe->sandbox->role == SANDBOX_OWN);
    json_put_bool(writer, "Init", with_init);
    json_put_raw(writer, "LogConfig", "{\"Type\":\"none\"}");
    json_put_raw(writer, "SecurityOpt", "[\"no-new-privileges\"]");
    json_put_raw(writer, "CapDrop", "[\"ALL\"]");
    json_put_raw(writer, "CapAdd",
                 recipe->settings->host_user
                     ? "[\"DAC_OVERRIDE\",\"CHOWN\",\"FOWNER\"]"
                     : "[\"DAC_OVERRIDE\",\"CHOWN\",\"FOWNER\",\"SETUID\",\"SETGID\",\"KILL\"]");
    if (recipe->settings->network)
        json_put_text(writer, "NetworkMode", recipe->settings->network);
    put_limits(recipe, client);
    int result = put_mounts(recipe, client, error);
    json_end_object(writer);
    return result;
}

static void put_first_process(struct recipe *recipe)
{
    AUTO_TEXTS arguments = {0};
    if (recipe->plan->mounts_program) {
        texts_split(&arguments, "inside with", " ");
        docker_plan_folders(recipe->plan, &arguments);
    } else if (recipe->plan->has_inside) {
        texts_split(&arguments, recipe->sandbox->role == SANDBOX_OWN ? "inside" : "inside idle",
                    " ");
    } else {
        texts_add(&arguments, "-c");
        texts_add(&arguments, docker_first_script);
        texts_add(&arguments, "custody");
    }
    json_put_raw(&recipe->writer, "Entrypoint",
                 recipe->plan->has_inside ? "[\"" PROGRAM "\"]" : "[\"/bin/sh\"]");
    json_put_texts(&recipe->writer, "Cmd", &arguments);
}

static void put_process(struct recipe *recipe)
{
    struct json_writer *writer = &recipe->writer;
    const struct docker_plan *plan = recipe->plan;
    json_put_text(writer, "Image", recipe->settings->image);
    put_first_process(recipe);
    json_put_bool(writer, "OpenStdin", true);
    json_put_bool(writer, "AttachStdin", recipe->sandbox->role == SANDBOX_OWN);
    json_put_bool(writer, "StdinOnce", recipe->sandbox->role == SANDBOX_OWN);
    json_put_text(writer, "StopSignal", "SIGKILL");
    json_put_raw(writer, "Healthcheck", "{\"Test\":[\"NONE\"]}");
    if (plan->has_own_home)
        json_put_raw(writer, "Env", "[\"HOME=" USER_HOME "\"]");
}

/* The plan has taken a --set of the user into account. custody inside is root where it can be, so
 * that each command can have a user of its own. */
static int set_user(const struct sandbox *sandbox, const struct docker_plan *plan, struct buf *body,
                    struct error *error)
{
    bool is_root = sandbox->role == SANDBOX_OWN && plan->has_inside && plan->can_change_users;
    AUTO_BUF setting = {0};
    buf_add_text(&setting, "User=");
    json_put_text(&(struct json_writer){.out = &setting}, NULL, is_root ? "0" : plan->user);
    return plan->user ? json_patch(body, &engine_names, setting.data, error) : 0;
}

/* The label comes last, so that no --set can take it away. */
static int apply_extras(const struct sandbox *sandbox, struct buf *body, struct error *error)
{
    const struct texts *extras = &sandbox->settings->extras;
    for (size_t i = 0; i < extras->count; i++) {
        if (strncasecmp(extras->items[i], "Name=", strlen("Name=")) == 0)
            return error_set(error, EINVAL, "--set Name: custody names the container itself");
        if (json_patch(body, &engine_names, extras->items[i], error) < 0)
            return -EINVAL;
    }
    AUTO_FREE char *label = text_format("Labels." SANDBOX_LABEL "=%s", sandbox->name);
    return json_patch(body, &engine_names, label, error);
}

int recipe_write(const struct sandbox *sandbox, const struct docker_client *client,
                 const struct docker_plan *plan, bool with_init, struct buf *body,
                 struct error *error)
{
    struct recipe recipe = {
        .sandbox = sandbox, .settings = sandbox->settings, .writer.out = body, .plan = plan};
    json_begin_object(&recipe.writer, NULL);
    put_process(&recipe);
    int result = put_host_config(&recipe, client, with_init, error);
    if (result == 0 && plan->is_read_only)
        put_anonymous_volumes(&recipe);
    json_end_object(&recipe.writer);
    texts_free(&recipe.targets);
    if (result < 0 || apply_extras(sandbox, body, error) < 0)
        return -EINVAL;
    return set_user(sandbox, plan, body, error);
}

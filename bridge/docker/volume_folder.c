#include "bridge/docker/volume_folder.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

#define NO_IMAGE "sha256:0000000000000000000000000000000000000000000000000000000000000000"

static char *ask_root(struct docker_engine *engine)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_calls_add(&calls, "GET", text_copy("/info"));
    docker_perform(engine, &calls);
    return text_copy(json_text(json_get(call->json, "DockerRootDir")));
}

/* Docker checks the source of a bind mount before it looks for the image. So a create that cannot
 * succeed tells whether a path exists, even on another host or in a folder that only root reads. */
static bool engine_lacks(struct docker_engine *engine, const char *path)
{
    AUTO_BUF body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Image", NO_IMAGE);
    json_begin_object(&writer, "HostConfig");
    json_begin_array(&writer, "Mounts");
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Type", "bind");
    json_put_text(&writer, "Source", path);
    json_put_text(&writer, "Target", "/volume");
    json_end_object(&writer);
    json_end_array(&writer);
    json_end_object(&writer);
    json_end_object(&writer);

    AUTO_CALLS calls = {0};
    struct docker_call *call = docker_calls_add(&calls, "POST", text_copy("/containers/create"));
    call->body = body.data;
    docker_perform(engine, &calls);
    return call->status == 400 && strstr(call->problem, "source path does not exist");
}

bool volume_folder_is_absent(struct docker_engine *engine, char **root, const char *name)
{
    if (!*root)
        *root = ask_root(engine);
    if (!*root || !docker_name_is_possible(name))
        return false;
    AUTO_FREE char *path = text_format("%s/volumes/%s/_data", *root, name);
    if (!engine->is_podman)
        return engine_lacks(engine, path);
    return docker_endpoint_socket(engine->endpoint) && access(*root, X_OK) == 0 &&
           access(path, F_OK) < 0 && errno == ENOENT;
}

bool volume_is_self_contained(const struct json *volume)
{
    const struct json *options = json_get(volume, "Options");
    const char *flags = json_text(json_get(options, "o"));
    bool in_memory = text_equal(json_text(json_get(options, "type")), "tmpfs") &&
                     !(flags && strstr(flags, "bind"));
    const char *driver = json_text(json_get(volume, "Driver"));
    return (!driver || text_equal(driver, "local")) && (in_memory || !json_get(options, "device"));
}

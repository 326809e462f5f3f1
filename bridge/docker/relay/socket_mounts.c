#include "bridge/docker/relay/socket_mounts.h"

#include <string.h>
#include <unistd.h>

#include "bridge/docker/local_socket.h"
#include "bridge/docker/objects.h"
#include "bridge/docker/relay/label.h"
#include "helper/base/json_writer.h"
#include "helper/base/texts.h"

/* An item of Binds or of Mounts, in a request or in the description of a container. */
struct mount {
    char *source; /* NULL unless it is a path */
    char *target;
    bool takes_mounts; /* another can be put on its files, unseen by the machine */
};

#define AUTO_MOUNT __attribute__((cleanup(mount_free))) struct mount

static void mount_free(struct mount *mount)
{
    free(mount->source);
    free(mount->target);
}

static struct mount read_mount(const struct json *item)
{
    const char *bind = json_text(item);
    const char *colon = bind ? strchr(bind, ':') : NULL;
    if (colon) {
        const char *options = strchrnul(colon + 1, ':');
        return (struct mount){*bind == '/' ? text_copy_bytes(bind, (size_t)(colon - bind)) : NULL,
                              text_copy_bytes(colon + 1, (size_t)(options - colon - 1)),
                              !strstr(options, "shared")};
    }
    const struct json *options = label_member(item, "BindOptions");
    const char *propagation = json_text(label_member(options, "Propagation"));
    bool is_bind = text_equal(json_text(label_member(item, "Type")), "bind");
    const char *target = json_text(label_member(item, "Target"));
    return (struct mount){is_bind ? text_copy(json_text(label_member(item, "Source"))) : NULL,
                          text_copy(target ? target : json_text(json_get(item, "Destination"))),
                          !(propagation && strstr(propagation, "shared")) &&
                              !json_is(label_member(options, "NonRecursive"), JSON_TRUE)};
}

/* The rest of `path` if it is `folder` or is inside it; else NULL. */
static const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    bool is_below = strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
    return is_below ? path + length : NULL;
}

/* Whether a mount deeper than `outer` hides `path`. */
static bool is_covered(const struct json *list, const char *outer, const char *path)
{
    for (const struct json *item = json_first(list); item; item = item->next) {
        AUTO_MOUNT other = read_mount(item);
        if (other.target && path_below(path, other.target) && !path_below(outer, other.target))
            return true;
    }
    return false;
}

/* Where the container finds `outside` if `mount` is of a folder that holds it; or NULL. */
static char *socket_inside(const char *outside, const struct json *config,
                           const struct mount *mount)
{
    AUTO_FREE char *socket = realpath(outside, NULL);
    AUTO_FREE char *folder = realpath(mount->source, NULL);
    const char *rest = socket && folder ? path_below(socket, folder) : NULL;
    if (!rest)
        return NULL;
    bool has_slash = mount->target[0] && mount->target[strlen(mount->target) - 1] == '/';
    AUTO_FREE char *path = text_format("%s%s", mount->target, rest + (has_slash && *rest));
    if (is_covered(label_member(config, "Binds"), mount->target, path) ||
        is_covered(label_member(config, "Mounts"), mount->target, path))
        return NULL;
    return text_copy(path);
}

struct edit {
    const char *source;
    size_t copied;
    struct buf out;
};

static void copy_up_to(struct edit *edit, size_t offset)
{
    buf_add(&edit->out, edit->source + edit->copied, offset - edit->copied);
    edit->copied = offset;
}

static void replace_source(struct edit *edit, const struct json *item, const char *path)
{
    const struct json *value = json_text(item) ? item : label_member(item, "Source");
    AUTO_FREE char *text = text_format("%s%s", path, value == item ? strchr(item->text, ':') : "");
    copy_up_to(edit, value->start);
    json_put_text(&(struct json_writer){.out = &edit->out}, NULL, text);
    edit->copied = value->end;
}

static void add_after(struct edit *edit, const struct json *item, const char *path,
                      const char *target)
{
    struct json_writer writer = {.out = &edit->out};
    copy_up_to(edit, item->end);
    buf_add_byte(&edit->out, ',');
    if (json_text(item)) {
        AUTO_FREE char *bind = text_format("%s:%s", path, target);
        json_put_text(&writer, NULL, bind);
        return;
    }
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Type", "bind");
    json_put_text(&writer, "Source", path);
    json_put_text(&writer, "Target", target);
    json_end_object(&writer);
}

static void edit_item(const struct relay *relay, const struct json *config, const struct json *item,
                      struct edit *edit)
{
    AUTO_MOUNT mount = read_mount(item);
    struct stat file;
    if (!mount.source || !mount.target || stat(mount.source, &file) < 0)
        return;
    AUTO_FREE char *inside =
        S_ISDIR(file.st_mode) && mount.takes_mounts
            ? socket_inside(docker_endpoint_socket(relay->endpoint), config, &mount)
            : NULL;
    if (inside)
        add_after(edit, item, relay->path, inside);
    else if (docker_is_socket_of(relay->endpoint, &file))
        replace_source(edit, item, relay->path);
}

/* A container's user may rely on the group of the engine's socket. On the machine, the relay's
 * folder still keeps others out. Under --user it does not, and the socket is left as it is. */
static void match_permissions(const struct relay *relay)
{
    struct stat engine, own;
    if (stat(docker_endpoint_socket(relay->endpoint), &engine) == 0 &&
        stat(relay->path, &own) == 0 && own.st_uid == geteuid() &&
        chown(relay->path, (uid_t)-1, engine.st_gid) == 0)
        chmod(relay->path, 0600 | (engine.st_mode & 0066));
}

static void edit_list(const struct relay *relay, struct buf *body, const char *name)
{
    AUTO_JSON *request = NULL;
    if (json_parse(buf_text(body), body->length, &request, NULL) < 0)
        return;
    const struct json *config = label_member(request, "HostConfig");
    const struct json *list = label_member(config, name);
    struct edit edit = {.source = buf_text(body)};
    for (const struct json *item = json_first(list); item && !item->key; item = item->next)
        edit_item(relay, config, item, &edit);
    if (edit.copied == 0 || !docker_can_see(relay->endpoint, relay->path)) {
        buf_free(&edit.out);
        return;
    }
    copy_up_to(&edit, body->length);
    buf_free(body);
    *body = edit.out;
    match_permissions(relay);
}

void relay_rewrite_socket_mounts(const struct relay *relay, struct buf *body)
{
    if (!relay->path || !docker_endpoint_socket(relay->endpoint))
        return;
    edit_list(relay, body, "Binds");
    edit_list(relay, body, "Mounts");
}

static bool shows_socket(const struct relay *relay, const struct json *container,
                         const struct mount *mount, const char *socket)
{
    AUTO_FREE char *inside = socket ? socket_inside(socket, container, mount) : NULL;
    struct stat file;
    return inside && stat(socket, &file) == 0 && docker_is_socket_of(relay->endpoint, &file);
}

/* Where the engine has other files than custody, there is only the name to go by. */
static bool looks_like_socket(const struct relay *relay, const char *source)
{
    static const char *const usual[] = {"/", "/run", "/var/run"};
    const char *name = strrchr(source, '/');
    bool is_usual = text_equal(name, "/docker.sock") || text_equal(name, "/podman.sock");
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        is_usual = is_usual || text_equal(source, usual[i]);
    return is_usual && !(relay->path && docker_can_see(relay->endpoint, relay->path));
}

/* The path that a volume is a bind mount of, to be freed; or NULL. If the engine does not say, it
 * may be any. */
static char *device_of(struct docker_engine *engine, const char *name)
{
    AUTO_CALLS calls = {0};
    const struct json *volume = NULL;
    const struct docker_call *call = docker_ask_inspect(&calls, DOCKER_VOLUME, name);
    docker_perform(engine, &calls);
    if (docker_inspected(engine, call, DOCKER_VOLUME, &volume, NULL) < 0)
        return text_copy("/");
    const char *device = json_text(json_get(json_get(volume, "Options"), "device"));
    return device && *device == '/' ? text_copy(device) : NULL;
}

bool relay_socket_is_exposed(const struct relay *relay, struct docker_engine *engine,
                             const struct json *container)
{
    const struct json *list = json_get(container, "Mounts");
    for (const struct json *item = json_first(list); item; item = item->next) {
        AUTO_MOUNT mount = read_mount(item);
        const char *volume = json_text(json_get(item, "Name"));
        if (!mount.source && volume && *volume)
            mount.source = device_of(engine, volume);
        if (mount.source && mount.target &&
            (shows_socket(relay, container, &mount, mount.source) ||
             shows_socket(relay, container, &mount, docker_endpoint_socket(relay->endpoint)) ||
             shows_socket(relay, container, &mount, text_after(DOCKER_DEFAULT_HOST, "unix://")) ||
             looks_like_socket(relay, mount.source)))
            return true;
    }
    return false;
}

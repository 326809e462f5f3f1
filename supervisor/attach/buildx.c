#include "supervisor/attach/buildx.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "bridge/docker/sha256.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/json.h"
#include "helper/base/json_writer.h"
#include "supervisor/attach/docker.h"
#include "teardown/kinds/directory.h"

#define FILE_LIMIT (1 << 20)
#define SELECTION "current"
#define FIRST_SELECTION ".first" /* the copy as it began */

struct store {
    char *path;   /* buildx's own folder, or NULL if the command has none */
    char *engine; /* the engine as buildx names it outside the run */
    char *relay;  /* and inside */
};

#define AUTO_STORE __attribute__((cleanup(store_close))) struct store

static const char *command_setting(const struct run *run, const char *name)
{
    const char *value = environment_get(&run->options->settings, name);
    if (!value && run->privileges.changes_user && text_equal(name, "HOME"))
        value = run->privileges.home;
    else if (!value && !run->options->clear_environment)
        value = getenv(name);
    return value && *value ? value : NULL;
}

/* Until it is closed, files are reached with the rights of the --user, who may have planted links.
 */
static struct store store_open(const struct run *run)
{
    const char *chosen = command_setting(run, "BUILDX_CONFIG");
    const char *config = command_setting(run, "DOCKER_CONFIG");
    const char *home = command_setting(run, "HOME");
    AUTO_FREE char *path = chosen   ? text_copy(chosen)
                           : config ? text_format("%s/buildx", config)
                           : home   ? text_format("%s/.docker/buildx", home)
                                    : NULL;
    struct store store = {path ? path_absolute(path) : NULL, docker_engine_name(),
                          text_format("unix://%s", relaying_of(run)->path)};
    if (text_equal(store.engine, "default"))
        text_replace(&store.engine, text_copy(DOCKER_DEFAULT_HOST));
    if (run->privileges.changes_user) {
        setfsgid(run->privileges.group);
        setfsuid(run->privileges.user);
    }
    return store;
}

static void store_close(struct store *store)
{
    setfsuid(geteuid());
    setfsgid(getegid());
    free(store->path);
    free(store->engine);
    free(store->relay);
}

static bool read_in(const char *folder, const char *name, struct buf *out)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && file_read_fd(fd, FILE_LIMIT, out) == 0;
}

static bool write_in(const char *folder, const char *name, const struct buf *text)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return file_replace(path, buf_text(text), text->length, PRIVATE_FILE) == 0;
}

/* Replaces each JSON string that is `from`. Returns whether there was one. */
static bool translate(struct buf *json, const char *from, const char *to)
{
    AUTO_BUF wanted = {0};
    struct buf out = {0};
    json_put_text(&(struct json_writer){.out = &wanted}, NULL, from);
    const char *rest = buf_text(json);
    for (const char *found; (found = strstr(rest, buf_text(&wanted)));
         rest = found + wanted.length) {
        buf_add(&out, rest, (size_t)(found - rest));
        json_put_text(&(struct json_writer){.out = &out}, NULL, to);
    }
    if (out.length == 0)
        return false;
    buf_add_text(&out, rest);
    buf_free(json);
    *json = out;
    return true;
}

/* The file that names the builder of `docker buildx use --default`. */
static char *default_file(const struct store *store, const char *engine)
{
    AUTO_FREE char *digest = sha256_hex(engine);
    return text_format("%s/defaults/%.20s", store->path, digest);
}

static void read_selection(const struct store *store, struct buf *selection)
{
    AUTO_JSON *current = NULL;
    if (read_in(store->path, SELECTION, selection))
        json_parse(buf_text(selection), selection->length, &current, NULL);
    const char *name = json_text(json_get(current, "Name"));
    if (name && *name &&
        (translate(selection, store->engine, store->relay) ||
         json_is(json_get(current, "Global"), JSON_TRUE)))
        return;
    AUTO_FREE char *path = default_file(store, store->engine);
    AUTO_BUF usual = {0};
    read_in("", path, &usual);
    buf_resize(selection, 0);
    struct json_writer writer = {.out = selection};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "Key", store->relay);
    json_put_text(&writer, "Name", buf_text(&usual));
    json_put_bool(&writer, "Global", false);
    json_end_object(&writer);
}

static bool fill(const struct store *store, const char *folder)
{
    DIR *entries = store->path ? opendir(store->path) : NULL;
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *target = text_format("%s/%s", store->path, entry->d_name);
        AUTO_FREE char *link = text_format("%s/%s", folder, entry->d_name);
        if (!text_equal(entry->d_name, SELECTION) && symlink(target, link) < 0)
            continue;
    }
    closedir(entries);
    AUTO_BUF selection = {0};
    read_selection(store, &selection);
    return write_in(folder, SELECTION, &selection) && write_in(folder, FIRST_SELECTION, &selection);
}

static bool has_store(const struct run *run)
{
    AUTO_STORE store = store_open(run);
    AUTO_FREE char *instances = store.path ? text_format("%s/instances", store.path) : NULL;
    return instances && faccessat(AT_FDCWD, instances, F_OK, AT_EACCESS) == 0;
}

void buildx_prepare(struct run *run)
{
    const struct privileges *privileges = &run->privileges;
    AUTO_FREE char *folder = directory_path(run->journal.run, "buildx");
    if (!has_store(run) || directory_create(&run->journal, folder, &(struct error){0}) < 0 ||
        (privileges->changes_user && lchown(folder, privileges->user, privileges->group) < 0))
        return;
    AUTO_STORE store = store_open(run);
    if (fill(&store, folder))
        relaying_of(run)->buildx = text_copy(folder);
}

void buildx_export(const struct run *run, struct texts *environment)
{
    if (relaying_of(run)->buildx)
        environment_set(environment, "BUILDX_CONFIG", relaying_of(run)->buildx);
}

static void translate_back(const struct store *store, const char *folder, const char *name)
{
    AUTO_BUF text = {0};
    if (read_in(folder, name, &text) && translate(&text, store->relay, store->engine))
        write_in(folder, name, &text);
}

/* A selection that the run did not change may have been changed outside it. */
static void return_selection(const struct store *store, const char *folder)
{
    AUTO_BUF first = {0};
    AUTO_BUF last = {0};
    if (!read_in(folder, FIRST_SELECTION, &first) || !read_in(folder, SELECTION, &last) ||
        text_equal(buf_text(&first), buf_text(&last)))
        return;
    translate(&last, store->relay, store->engine);
    write_in(store->path, SELECTION, &last);
}

void buildx_finish(const struct run *run)
{
    AUTO_STORE store = store_open(run);
    AUTO_FREE char *instances = store.path ? text_format("%s/instances", store.path) : NULL;
    DIR *entries = instances ? opendir(instances) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        translate_back(&store, instances, entry->d_name);
    closedir(entries);
    if (relaying_of(run)->buildx)
        return_selection(&store, relaying_of(run)->buildx);
    translate_back(&store, store.path, SELECTION);
    AUTO_FREE char *inside = default_file(&store, store.relay);
    AUTO_FREE char *outside = default_file(&store, store.engine);
    rename(inside, outside);
}

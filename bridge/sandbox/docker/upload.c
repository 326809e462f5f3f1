#include "bridge/sandbox/docker/upload.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <tar.h>
#include <time.h>

#include "bridge/docker/transport.h"
#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/inside/static_program.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"

#define REPLY_LIMIT 16384
#define BLOCK 512
#define OPEN_TO_ALL 01777

struct upload {
    struct docker_client *client;
    const char *id;
    const struct json *container;
};

static void add_zeros(struct buf *archive, size_t count)
{
    while (count--)
        buf_add_byte(archive, 0);
}

/* An entry of root's, with a short name. */
static void add_entry(struct buf *archive, const char *name, char type, unsigned mode,
                      const struct buf *content)
{
    char header[BLOCK] = "";
    size_t size = content ? content->length : 0;
    snprintf(header, 100, "%s", name);
    snprintf(header + 100, BLOCK - 100, "%07o %07o %07o %011zo %011llo %8s%c", mode, 0, 0, size,
             (unsigned long long)time(NULL), "", type);
    memcpy(header + 257, TMAGIC "\0" TVERSION, TMAGLEN + TVERSLEN);
    unsigned sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += (unsigned char)header[i];
    snprintf(header + 148, 8, "%06o", sum & 0777777);
    buf_add(archive, header, BLOCK);
    if (content)
        buf_add(archive, content->data, size);
    add_zeros(archive, -size % BLOCK);
}

/* A HEAD without an archive, and a PUT with one. Returns the reply's status, or 0. */
static int ask(const struct upload *upload, const char *place, const struct buf *archive,
               struct error *error)
{
    struct docker_engine *engine = &upload->client->engine;
    AUTO_BUF path = {0};
    buf_format(&path, "/containers/%s/archive?path=", upload->id);
    quote_url(&path, place);
    AUTO_FREE char *url = docker_url(engine, path.data);
    const char *headers[] = {"Content-Type: application/x-tar", NULL};
    struct http_exchange exchange = {.request = {.method = archive ? "PUT" : "HEAD",
                                                 .url = url,
                                                 .headers = headers,
                                                 .body = archive ? archive->data : NULL,
                                                 .body_length = archive ? archive->length : 0,
                                                 .reply_limit = REPLY_LIMIT}};
    struct http_batch batch = {
        .exchanges = &exchange, .count = 1, .deadline = clock_after(engine->timeout)};
    docker_transport(engine->endpoint, &batch);
    const char *said = exchange.result < 0 ? exchange.problem.text : buf_text(&exchange.body);
    int status = exchange.result < 0 ? 0 : exchange.status;
    if (status != 200)
        error_set(error, EIO, "Docker at %s cannot write to %s in the container: %.*s",
                  engine->endpoint->host, place, (int)strcspn(said, "\r\n"), said);
    http_exchange_free(&exchange);
    return status;
}

static int extract(const struct upload *upload, const char *place, struct buf *archive,
                   struct error *error)
{
    add_zeros(archive, 2 * (size_t)BLOCK);
    return ask(upload, place, archive, error) == 200 ? 0 : -EIO;
}

static const struct json *mount_at(const struct json *container, const char *place)
{
    const struct json *mount = json_first(json_get(container, "Mounts"));
    while (mount && !text_equal(json_text(json_get(mount, "Destination")), place))
        mount = mount->next;
    return mount;
}

static void add_if_missing(const struct upload *upload, const char *folder, struct buf *archive)
{
    if (!mount_at(upload->container, folder) &&
        ask(upload, folder, NULL, &(struct error){0}) == 404)
        add_entry(archive, folder + 1, DIRTYPE, OPEN_TO_ALL, NULL);
}

static int add_program(const char *name, struct buf *archive, struct error *error)
{
    AUTO_FREE char *path = static_program_path();
    AUTO_BUF program = {0};
    if (path && static_program_read(path, &program, error) < 0)
        return -EIO;
    /* Without one, a shared container that is started again has the copy that it had. */
    if (path)
        add_entry(archive, name, REGTYPE, 0555, &program);
    return 0;
}

void upload_closed_volumes(const struct sandbox *sandbox, const struct docker_plan *plan,
                           const struct json *container, struct texts *places)
{
    AUTO_TEXTS own = {0};
    if (sandbox->files)
        recipe_store_volumes(sandbox->files, &own);
    if (plan->is_read_only && sandbox_get(sandbox, "volumes"))
        texts_split(&own, sandbox_get(sandbox, "volumes"), " ");
    const char *folders[] = {WORKSPACE, USER_HOME};
    for (size_t i = 0; i < COUNT_OF(folders) && !docker_plan_is_root(plan->user); i++) {
        const char *name = json_text(json_get(mount_at(container, folders[i]), "Name"));
        if (name && texts_contain(&own, name))
            texts_add(places, folders[i]);
    }
}

static void add_folders(const struct upload *upload, const struct sandbox *sandbox,
                        const struct docker_plan *plan, struct buf *archive)
{
    AUTO_TEXTS folders = {0};
    docker_plan_folders(plan, &folders);
    for (size_t i = 0; i < folders.count; i++)
        add_if_missing(upload, folders.items[i], archive);
    AUTO_TEXTS places = {0};
    upload_closed_volumes(sandbox, plan, upload->container, &places);
    for (size_t i = 0; i < places.count; i++)
        add_entry(archive, places.items[i] + 1, DIRTYPE, OPEN_TO_ALL, NULL);
}

int upload_to(struct docker_client *client, const struct sandbox *sandbox,
              const struct docker_plan *plan, const struct json *container, struct error *error)
{
    struct upload upload = {client, sandbox_get(sandbox, "id"), container};
    AUTO_BUF archive = {0};
    const char *place = plan->is_read_only ? PROGRAM_FOLDER : "/";
    if (!plan->is_read_only)
        add_folders(&upload, sandbox, plan, &archive);
    const char *name = plan->is_read_only ? PROGRAM_NAME : &PROGRAM[1];
    if (plan->has_inside && add_program(name, &archive, error) < 0)
        return -EIO;
    return archive.length > 0 ? extract(&upload, place, &archive, error) : 0;
}

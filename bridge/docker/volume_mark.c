/* A mark is CREATED,BORN,SEEN: the engine's creation time, the birth time of the volume's folder
 * (0 if it cannot be seen), and when the mark was taken. An old journal has only the first. */
#include "bridge/docker/volume_mark.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "bridge/docker/transport.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"

#define EVENTS_LIMIT (1 << 20)
#define FIRST_API_WITH_FIXED_TIMES "1.42"

static usec_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

usec_t volume_clock(void)
{
    return read_clock(CLOCK_REALTIME_COARSE);
}

static bool is_local(const struct docker_engine *engine)
{
    return docker_endpoint_socket(engine->endpoint) != NULL;
}

static const char *created_at(const struct json *volume)
{
    const char *text = json_text(json_get(volume, "CreatedAt"));
    return text && !strpbrk(text, ", \n") ? text : "";
}

/* Of the folder around the mount point, since something may be mounted on that. */
static usec_t born_at(const struct docker_engine *engine, const struct json *volume)
{
    const char *mount_point = json_text(json_get(volume, "Mountpoint"));
    if (!is_local(engine) || !mount_point || *mount_point != '/' ||
        !text_equal(json_text(json_get(volume, "Driver")), "local"))
        return 0;
    AUTO_FREE char *folder = path_parent(mount_point);
    struct statx status;
    if (statx(AT_FDCWD, folder, 0, STATX_BTIME, &status) < 0 || !(status.stx_mask & STATX_BTIME))
        return 0;
    return status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec / 1000;
}

char *volume_generation(const struct docker_engine *engine, const struct json *volume)
{
    usec_t seen = is_local(engine) ? read_clock(CLOCK_REALTIME)
                                   : docker_parse_time(created_at(volume)) + SECOND;
    return text_format("%s,%lld,%lld", created_at(volume), (long long)born_at(engine, volume),
                       (long long)seen);
}

void volume_past_events(const struct docker_engine *engine, usec_t since, usec_t until,
                        const char *filters, struct texts *events)
{
    if (since <= SECOND || until <= since)
        return;
    AUTO_BUF path = {0};
    buf_format(&path, "/events?since=%lld.%06lld000&until=%lld.%06lld000&filters=",
               (long long)(since / SECOND), (long long)(since % SECOND),
               (long long)(until / SECOND), (long long)(until % SECOND));
    quote_url(&path, filters);
    AUTO_FREE char *url = docker_url(engine, path.data);
    struct http_exchange exchange = {
        .request = {.method = "GET", .url = url, .reply_limit = EVENTS_LIMIT}};
    struct http_batch batch = {.exchanges = &exchange, .count = 1, .deadline = engine->deadline};
    docker_transport(engine->endpoint, &batch);
    texts_split(events, buf_text(&exchange.body), "\n");
    http_exchange_free(&exchange);
}

/* An engine remembers only its latest events, so false shows nothing. */
static bool was_removed_since(const struct docker_engine *engine, const struct json *volume,
                              usec_t since)
{
    usec_t until =
        is_local(engine) ? read_clock(CLOCK_REALTIME) : docker_parse_time(created_at(volume));
    AUTO_TEXTS events = {0};
    volume_past_events(engine, since, until, "{\"type\":[\"volume\"],\"event\":[\"destroy\"]}",
                       &events);
    for (size_t i = 0; i < events.count; i++) {
        AUTO_JSON *event = NULL;
        json_parse(events.items[i], strlen(events.items[i]), &event, NULL);
        if (text_equal(json_text(json_get(json_get(event, "Actor"), "ID")),
                       docker_object_id(DOCKER_VOLUME, volume)))
            return true;
    }
    return false;
}

static bool has_fixed_times(const struct docker_engine *engine)
{
    return engine->is_podman || strverscmp(engine->api_version, FIRST_API_WITH_FIXED_TIMES) >= 0;
}

enum volume_match volume_compare(const struct docker_engine *engine, const struct json *volume,
                                 const char *generation)
{
    AUTO_FREE char *created = text_copy_bytes(generation, strcspn(generation, ","));
    char *rest = strchr(generation, ',');
    usec_t born = rest ? strtoll(rest + 1, &rest, 10) : 0;
    usec_t seen = rest && *rest ? strtoll(rest + 1, NULL, 10) : 0;
    usec_t born_now = born ? born_at(engine, volume) : 0;
    if (born_now)
        return born == born_now ? VOLUME_SAME : VOLUME_OTHER;
    /* Docker's times are in whole seconds. */
    if (!engine->is_podman && was_removed_since(engine, volume, seen))
        return VOLUME_OTHER;
    if (text_equal(created, created_at(volume)))
        return VOLUME_SAME;
    return has_fixed_times(engine) ? VOLUME_OTHER : VOLUME_UNSURE;
}

usec_t volume_fixed_time(const struct docker_engine *engine, const struct json *volume)
{
    return has_fixed_times(engine) ? docker_parse_time(created_at(volume)) : -1;
}

#include "bridge/docker/volume_age.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "bridge/docker/volume_mark.h"
#include "helper/base/file.h"

#define EVENTS_REMEMBERED 256
#define FILE_CLOCK_LAG (10 * MILLISECOND)

/* The longest that an engine takes from making a folder to announcing the volume. */
#define LONGEST_CREATE (5 * SECOND)

struct folder {
    bool is_here;   /* it was read without the engine's help */
    usec_t made;    /* the last change of the outer folder, since nothing but data is added to it */
    usec_t written; /* the last change of the folder of data */
};

usec_t volume_engine_clock(const struct docker_call *identity)
{
    const char *text = json_text(json_get(identity->json, "SystemTime"));
    usec_t time = text ? docker_parse_time(text) : 0;
    return time > 0 ? time : 0;
}

static usec_t file_time(struct statx_timestamp time)
{
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static bool read_here(const struct docker_engine *engine, const struct json *volume,
                      struct folder *folder)
{
    const char *mount_point = json_text(json_get(volume, "Mountpoint"));
    if (!docker_endpoint_socket(engine->endpoint) || !mount_point || *mount_point != '/')
        return false;
    AUTO_FREE char *outer = path_parent(mount_point);
    struct statx status;
    if (statx(AT_FDCWD, outer, 0, STATX_MTIME | STATX_BTIME, &status) < 0)
        return false;
    folder->made = file_time(status.stx_mtime);
    if (status.stx_mask & STATX_BTIME)
        folder->made = usec_min(folder->made, file_time(status.stx_btime));
    if (statx(AT_FDCWD, mount_point, 0, STATX_MTIME, &status) == 0)
        folder->written = file_time(status.stx_mtime);
    return true;
}

static int read_folder(struct volume_probe *probe, const struct json *volume, struct folder *folder,
                       struct error *error)
{
    folder->is_here = read_here(probe->engine, volume, folder);
    if (folder->is_here)
        return 0;
    int result = volume_probe_times(probe, volume, &folder->made, &folder->written, error);
    /* Docker saves a volume's options in the outer folder. */
    if (json_first(json_get(volume, "Options")))
        folder->made = usec_min(folder->made, folder->written);
    return result;
}

static bool is_empty(const struct volume_probe *probe, const struct json *volume,
                     const struct folder *folder)
{
    if (!folder->is_here)
        return volume_probe_is_empty(probe, volume);
    DIR *data = opendir(json_text(json_get(volume, "Mountpoint")));
    if (!data)
        return false;
    const struct dirent *entry = readdir(data);
    while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")))
        entry = readdir(data);
    closedir(data);
    return !entry;
}

static usec_t engine_now(struct docker_engine *engine, const struct folder *folder)
{
    if (folder->is_here)
        return volume_clock();
    AUTO_CALLS calls = {0};
    const struct docker_call *identity = docker_ask_identity(&calls);
    docker_perform(engine, &calls);
    return volume_engine_clock(identity);
}

/* 0 if the engine has forgotten. Asking again for a volume that exists is a create too, so only
 * the first one since the folder was made counts. */
static usec_t first_create(struct docker_engine *engine, const char *name,
                           const struct folder *folder)
{
    AUTO_TEXTS events = {0};
    volume_past_events(engine, folder->made, engine_now(engine, folder), "{}", &events);
    for (size_t i = 0; i < events.count && events.count < EVENTS_REMEMBERED; i++) {
        AUTO_JSON *event = NULL;
        int64_t nanoseconds;
        json_parse(events.items[i], strlen(events.items[i]), &event, NULL);
        if (text_equal(json_text(json_get(event, "Type")), "volume") &&
            text_equal(json_text(json_get(event, "Action")), "create") &&
            text_equal(json_text(json_get(json_get(event, "Actor"), "ID")), name) &&
            json_integer(json_get(event, "timeNano"), &nanoseconds))
            return nanoseconds / 1000;
    }
    return 0;
}

/* For a folder that appeared during the run. */
static bool came_before_volume(struct volume_probe *probe, const struct json *volume,
                               const struct folder *folder)
{
    const char *name = docker_object_id(DOCKER_VOLUME, volume);
    usec_t created = probe->engine->is_podman ? 0 : first_create(probe->engine, name, folder);
    if (!created)
        created = volume_fixed_time(probe->engine, volume);
    if (folder->made + LONGEST_CREATE < created)
        return true;
    /* An earlier time than the folder's own comes with the files that an image puts in a volume. */
    return folder->written >= folder->made && folder->written + FILE_CLOCK_LAG < created &&
           !is_empty(probe, volume, folder);
}

int volume_check_age(struct volume_probe *probe, const struct json *volume,
                     struct volume_start start, bool *is_new, struct error *error)
{
    struct folder folder = {0};
    int result = read_folder(probe, volume, &folder, error);
    if (result < 0)
        return result;
    bool shares_clock = docker_endpoint_socket(probe->engine->endpoint) && !start.at_engine;
    usec_t began = folder.is_here || shares_clock ? start.here : start.at_engine;
    if (!began)
        return error_set(error, ENODATA, "the journal lacks the engine's time at the run's start");
    *is_new = folder.made >= began && !came_before_volume(probe, volume, &folder);
    return 0;
}

#include "bridge/sandbox/daytona/find.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "helper/base/quote.h"

#define CREATE_TIMEOUT (6 * SECOND)

static const char *label_of(const struct json *description, const char *label)
{
    return json_text(json_get(json_get(description, "labels"), label));
}

static bool says(const struct json *description, const char *member, const char *value)
{
    return text_equal(json_text(json_get(description, member)), value);
}

bool daytona_is(const struct daytona_sighting *seen, const char *state)
{
    return text_equal(seen->state, state);
}

static void copy_masked(const struct service *service, const struct json *value, char *into,
                        size_t size)
{
    AUTO_BUF masked = {0};
    if (json_text(value))
        mask_message(service->secrets, value->text, value->length, &masked);
    snprintf(into, size, "%s", buf_text(&masked));
}

int daytona_sight(struct service *service, struct sandbox *sandbox, const struct json *description,
                  struct daytona_sighting *seen, struct error *error)
{
    const char *id = json_text(json_get(description, "id"));
    const char *known = sandbox_get(sandbox, "id");
    if (!id || !*id || (known && !text_equal(id, known)))
        return error_set(error, EPROTO, "Daytona's answer does not describe the sandbox");
    const char *state = json_text(json_get(description, "state"));
    snprintf(seen->state, sizeof seen->state, "%s", state ? state : "unknown");
    copy_masked(service, json_get(description, "errorReason"), seen->reason, sizeof seen->reason);
    seen->is_wanted_up =
        says(description, "desiredState", "started") && !daytona_is(seen, "build_failed");
    seen->is_past_deleting =
        says(description, "desiredState", "destroyed") && daytona_is(seen, "error");
    seen->has_lifespan = json_text(json_get(description, "autoDestroyAt"));
    daytona_note(sandbox, description);
    return known ? 0 : cloud_settle_create(sandbox, id, error);
}

static const struct json *next_cursor(const struct json *reply)
{
    return json_get(reply, "nextCursor");
}

static int list_labelled(struct service *service, const char *label, const char *value,
                         struct service_listing listing, struct error *error)
{
    AUTO_FREE char *labels = text_format("{\"%s\":\"%s\"}", label, value);
    AUTO_BUF path = {0};
    buf_add_text(&path, "/sandbox?includeErroredDeleted=true&labels=");
    quote_url(&path, labels);
    listing.path = path.data;
    listing.items = "items";
    listing.cursor = next_cursor;
    return service_list(service, &listing, error);
}

struct search {
    struct service *service;
    struct sandbox *sandbox;
    struct daytona_sighting *seen;
    struct error *why;
    int result; /* 1 once it is found */
};

static void consider(void *context, const struct json *item)
{
    struct search *search = context;
    struct sandbox *sandbox = search->sandbox;
    const char *id = sandbox_get(sandbox, "id");
    bool is_ours =
        id ? says(item, "id", id) : text_equal(label_of(item, CLOUD_NAME_TAG), sandbox->name);
    if (search->result == 0 && is_ours && !says(item, "state", "destroyed"))
        search->result =
            daytona_sight(search->service, sandbox, item, search->seen, search->why) < 0 ? -EIO : 1;
}

/* One whose deletion failed answers 404, and shows only here. */
static enum sandbox_presence find_in_list(struct search *search)
{
    const struct sandbox *sandbox = search->sandbox;
    const char *store = sandbox_get(sandbox, "store");
    struct service_listing listing = {.each = consider, .context = search};
    usec_t pause = 0;
    for (int i = 0; i < CLOUD_LISTS_THAT_MUST_AGREE && search->result == 0; i++) {
        if (i > 0)
            service_pause(search->service, &pause, SECOND, NEVER);
        if (list_labelled(search->service, CLOUD_NAME_TAG, store ? store : sandbox->name, listing,
                          search->why) < 0)
            return SANDBOX_UNKNOWN;
    }
    if (search->result != 0)
        return search->result > 0 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    if (daytona_is_same_account(search->service, sandbox))
        return SANDBOX_GONE;
    error_set(search->why, EXDEV,
              "these credentials do not see it, but may be another organization's (set those that "
              "it was made with)");
    return SANDBOX_UNKNOWN;
}

static enum sandbox_presence find_once(struct search *search)
{
    struct sandbox *sandbox = search->sandbox;
    AUTO_FREE char *path = daytona_path(sandbox, "");
    AUTO_SERVICE_CALL call = {.method = "GET", .path = path, .timeout = DAYTONA_TIMEOUT};
    int result = service_perform(search->service, &call, search->why);
    if (result < 0 && call.status != 404)
        return SANDBOX_UNKNOWN;
    if (result < 0 || (!sandbox_get(sandbox, "id") &&
                       !text_equal(label_of(call.json, CLOUD_NAME_TAG), sandbox->name)))
        return find_in_list(search);
    if (daytona_sight(search->service, sandbox, call.json, search->seen, search->why) < 0)
        return SANDBOX_UNKNOWN;
    return daytona_is(search->seen, "destroyed") ? SANDBOX_GONE : SANDBOX_THERE;
}

enum sandbox_presence daytona_find(struct service *service, struct sandbox *sandbox,
                                   struct daytona_sighting *seen, struct error *why)
{
    struct search search = {service, sandbox, seen, why, 0};
    usec_t deadline = clock_after(CREATE_TIMEOUT);
    usec_t pause = 0;
    enum sandbox_presence presence = find_once(&search);
    while (presence == SANDBOX_GONE && sandbox_get(sandbox, "creating") &&
           service_pause(service, &pause, SECOND, deadline) == 0)
        presence = find_once(&search);
    if (presence != SANDBOX_GONE)
        return presence;
    why->text[0] = '\0';
    return cloud_unless_creating(sandbox, presence, why);
}

struct harvest {
    const struct sandbox *probe;
    struct sandboxes *found;
    enum sandbox_role role;
};

static void gather(void *context, const struct json *item)
{
    const struct harvest *harvest = context;
    const char *id = json_text(json_get(item, "id"));
    if (!id || !*id || says(item, "state", "destroyed") ||
        !text_equal(label_of(item, CLOUD_ROLE_TAG), sandbox_role_name(harvest->role)))
        return;
    struct sandbox *sandbox = sandboxes_add(harvest->found, harvest->probe,
                                            label_of(item, CLOUD_NAME_TAG), harvest->role);
    if (!sandbox)
        return;
    sandbox_set(sandbox, "service", sandbox_get(harvest->probe, "service"));
    sandbox_set(sandbox, "id", id);
    daytona_note(sandbox, item);
}

int daytona_list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    static const enum sandbox_role roles[] = {SANDBOX_OWN, SANDBOX_FILES};
    AUTO_SERVICE service = SERVICE_CLOSED;
    int result = daytona_connect(&service, probe, error);
    for (size_t i = 0; i < COUNT_OF(roles) && result == 0; i++) {
        struct harvest harvest = {probe, found, roles[i]};
        struct service_listing listing = {.each = gather, .context = &harvest};
        result =
            list_labelled(&service, CLOUD_ROLE_TAG, sandbox_role_name(roles[i]), listing, error);
    }
    return result;
}

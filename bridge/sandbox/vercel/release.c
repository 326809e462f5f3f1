#include "bridge/sandbox/vercel/release.h"

#include <errno.h>

#include "bridge/sandbox/vercel/remains.h"

#define LATE_CREATE_TIMEOUT (6 * SECOND)
#define VANISH_TIMEOUT (4 * SECOND)
#define DELETE_TIMEOUT (15 * SECOND)

static bool was_never_made(const struct sandbox *sandbox)
{
    return !sandbox_get(sandbox, "id") && !sandbox_get(sandbox, "creating");
}

/* Gives a create that was never answered a while to show. Returns -ENOENT if it has not. */
static int resolve_create(struct vercel *api, struct error *error)
{
    struct sandbox *sandbox = api->sandbox;
    usec_t deadline = clock_after(LATE_CREATE_TIMEOUT);
    for (usec_t pause = 0; sandbox_get(sandbox, "creating");) {
        AUTO_SERVICE_CALL found = {0};
        int result = vercel_find(api, &found, error);
        if (result == 0 && !text_equal(vercel_session_of(&found), sandbox_get(sandbox, "before")))
            cloud_settle_create(sandbox, vercel_session_of(&found), &(struct error){0});
        else if (result < 0 && result != -ENOENT)
            return result;
        else if (service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return -ENOENT;
    }
    return 0;
}

static int reach(struct vercel *api, struct sandbox *sandbox, struct error *error)
{
    int result = vercel_open(api, sandbox, error);
    if (result == 0 && (result = resolve_create(api, error)) == -ENOENT)
        cloud_unless_creating(sandbox, SANDBOX_GONE, error);
    return result;
}

static int delete_name(struct vercel *api, struct error *error)
{
    AUTO_SERVICE_CALL call = {
        .method = "DELETE",
        .path = vercel_path(api, VERCEL_SANDBOXES "/%?projectId=%&deleteOrphanSnapshots=true",
                            vercel_name(api), sandbox_get(api->sandbox, "project")),
        .timeout = DELETE_TIMEOUT,
        .each_timeout = DELETE_TIMEOUT * 2 / 3};
    if (service_perform(&api->service, &call, error) < 0 && !vercel_is_missing(&call))
        return -EIO;
    usec_t deadline = clock_after(VANISH_TIMEOUT);
    for (usec_t pause = 0;;) {
        AUTO_SERVICE_CALL found = {0};
        int result = vercel_find(api, &found, error);
        if (result == -ENOENT && vercel_is_listed(api, error) <= 0)
            return 0;
        if (result < 0 && result != -ENOENT)
            return result;
        if (service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return error_set(error, EBUSY, "Vercel took the delete, but still has the sandbox");
    }
}

static int delete_all(struct vercel *api, struct error *error)
{
    struct error ignored;
    AUTO_SERVICE_CALL found = {0};
    int result = vercel_find(api, &found, error);
    if (result == -ENOENT && vercel_is_listed(api, &ignored) > 0)
        result = 0;
    bool has_name = result == 0;
    if (result == -ENOENT)
        result = vercel_check_account(api, error);
    if (result < 0)
        return result;
    vercel_note_remains(api, &found, &ignored);
    api->sandbox->record(api->sandbox, &ignored);
    result = has_name ? delete_name(api, error) : 0;
    return result < 0 ? result : vercel_remove_remains(api, error);
}

int vercel_destroy(struct sandbox *sandbox, struct error *error)
{
    if (was_never_made(sandbox))
        return 0;
    AUTO_VERCEL api = {0};
    int result = reach(&api, sandbox, error);
    if (result < 0)
        return result;
    api.service.interrupt = -1;
    if (!sandbox_get(sandbox, "store"))
        return delete_all(&api, error);
    AUTO_FREE char *session = text_copy(sandbox_get(sandbox, "id"));
    result = vercel_stop_session(&api, session, error);
    if (result == 0)
        vercel_prune_snapshots(&api);
    return result;
}

static enum sandbox_presence presence_of(int is_left)
{
    return is_left < 0 ? SANDBOX_UNKNOWN : is_left ? SANDBOX_THERE : SANDBOX_GONE;
}

static enum sandbox_presence look_for_all(struct vercel *api, struct error *why)
{
    AUTO_SERVICE_CALL found = {0};
    int result = vercel_find(api, &found, why);
    if (result == 0)
        error_set(why, 0, "Vercel still has it");
    if (result != -ENOENT)
        return result == 0 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    if ((result = vercel_is_listed(api, why)) != 0)
        return presence_of(result);
    struct error unlisted;
    bool is_listed = vercel_note_remains(api, &found, &unlisted) == 0;
    result = vercel_has_remains(api, why);
    if (result == 0)
        result = vercel_check_account(api, why);
    if (result != 0 || is_listed)
        return presence_of(result);
    /* Only a store is made to take snapshots. */
    error_set(why, 0, "its name is gone, but its snapshots cannot be listed: %s", unlisted.text);
    return api->sandbox->role == SANDBOX_FILES ? SANDBOX_UNKNOWN : SANDBOX_SAID_GONE;
}

static enum sandbox_presence look_for_session(struct vercel *api, struct error *why)
{
    AUTO_FREE char *session = text_copy(sandbox_get(api->sandbox, "id"));
    int result = vercel_session_lives(api, session, why);
    if (result > 0)
        error_set(why, 0, "its session %s has not ended", session);
    return presence_of(result);
}

enum sandbox_presence vercel_look(struct sandbox *sandbox, struct error *why)
{
    if (was_never_made(sandbox))
        return SANDBOX_GONE;
    AUTO_VERCEL api = {0};
    if (reach(&api, sandbox, why) < 0)
        return SANDBOX_UNKNOWN;
    enum sandbox_presence presence =
        sandbox_get(sandbox, "store") ? look_for_session(&api, why) : look_for_all(&api, why);
    if (presence == SANDBOX_GONE)
        why->text[0] = '\0';
    return presence;
}

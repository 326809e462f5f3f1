#include "bridge/sandbox/vercel/remains.h"

#include <errno.h>

#define STOP_TIMEOUT (25 * SECOND)
#define SNAPSHOT_TIMEOUT (5 * SECOND)

int vercel_session_lives(struct vercel *api, const char *id, struct error *error)
{
    AUTO_SERVICE_CALL call = {.method = "GET", .path = vercel_path(api, VERCEL_SESSIONS "/%", id)};
    if (service_perform(&api->service, &call, error) < 0)
        return vercel_is_missing(&call) ? vercel_check_account(api, error) : -EIO;
    const struct json *session = json_get(call.json, "session");
    if (text_equal(json_text(json_get(session, "id")), id))
        cloud_adopt_token(api->sandbox, api->account.token);
    return !vercel_is_final(session);
}

int vercel_stop_session(struct vercel *api, const char *id, struct error *error)
{
    usec_t deadline = clock_after(STOP_TIMEOUT);
    AUTO_SERVICE_CALL call = {
        .method = "POST", .path = vercel_path(api, VERCEL_SESSIONS "/%/stop", id), .body = "{}"};
    int result = service_perform(&api->service, &call, error);
    bool is_ending = call.status == 409 || call.status == 422 || vercel_is_missing(&call);
    if (result < 0 && !is_ending)
        return call.status == 400 && vercel_session_lives(api, id, &(struct error){0}) == 0
                   ? 0
                   : result;
    for (usec_t pause = 0; (result = vercel_session_lives(api, id, error)) > 0;)
        if (service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return error_set(error, EBUSY, "Vercel has not yet stopped the session %s", id);
    return result;
}

static void recall(const struct vercel *api, const char *key, struct texts *ids)
{
    const char *noted = sandbox_get(api->sandbox, key);
    texts_split(ids, noted ? noted : "", " ");
}

static void note(struct vercel *api, const char *key, const char *id)
{
    AUTO_TEXTS ids = {0};
    recall(api, key, &ids);
    if (!id || texts_contain(&ids, id))
        return;
    AUTO_FREE char *more =
        ids.count ? text_format("%s %s", sandbox_get(api->sandbox, key), id) : text_copy(id);
    sandbox_set(api->sandbox, key, more);
}

/* A list's filter is not trusted: each item must itself say that it is this sandbox's. */
struct survey {
    struct vercel *api;
    struct texts sessions; /* all that it ever had */
    struct texts live;
    struct texts snapshots;
    const char *spared; /* a session whose snapshots are left out, or NULL */
};

static void free_survey(struct survey *survey)
{
    texts_free(&survey->sessions);
    texts_free(&survey->live);
    texts_free(&survey->snapshots);
}

static void take_session(void *context, const struct json *session)
{
    struct survey *survey = context;
    const char *id = json_text(json_get(session, "id"));
    const char *name = json_text(json_get(session, "sourceSandboxName"));
    if (!id || !text_equal(name, vercel_name(survey->api)))
        return;
    texts_add(&survey->sessions, id);
    if (!vercel_is_final(session))
        texts_add(&survey->live, id);
}

static void take_snapshot(void *context, const struct json *snapshot)
{
    struct survey *survey = context;
    const char *id = json_text(json_get(snapshot, "id"));
    const char *source = json_text(json_get(snapshot, "sourceSessionId"));
    if (id && source && texts_contain(&survey->sessions, source) &&
        !text_equal(source, survey->spared) &&
        !text_equal(json_text(json_get(snapshot, "status")), "deleted"))
        texts_add(&survey->snapshots, id);
}

static int take_stock(struct survey *survey, struct error *error)
{
    struct vercel *api = survey->api;
    const char *project = sandbox_get(api->sandbox, "project");
    const char *pattern = VERCEL_SANDBOXES "/%?project=%&name=%&limit=50";
    recall(api, "sessions", &survey->sessions);
    recall(api, "before", &survey->sessions);
    int result = vercel_list(api, vercel_path(api, pattern, "sessions", project, vercel_name(api)),
                             "sessions", take_session, survey, error);
    if (result < 0)
        return result;
    return vercel_list(api, vercel_path(api, pattern, "snapshots", project, vercel_name(api)),
                       "snapshots", take_snapshot, survey, error);
}

static const char *current_snapshot(const struct service_call *found)
{
    return json_text(json_get(json_get(found->json, "sandbox"), "currentSnapshotId"));
}

int vercel_note_remains(struct vercel *api, const struct service_call *found, struct error *error)
{
    note(api, "sessions", sandbox_get(api->sandbox, "id"));
    note(api, "sessions", vercel_session_of(found));
    note(api, "snapshots", current_snapshot(found));
    struct survey survey = {.api = api};
    int rounds = api->sandbox->role == SANDBOX_FILES ? CLOUD_LISTS_THAT_MUST_AGREE : 1;
    int result = take_stock(&survey, error);
    for (usec_t pause = 0; --rounds > 0 && result == 0; result = take_stock(&survey, error))
        service_pause(&api->service, &pause, SECOND, NEVER);
    for (size_t i = 0; i < survey.live.count; i++)
        note(api, "sessions", survey.live.items[i]);
    for (size_t i = 0; i < survey.snapshots.count; i++)
        note(api, "snapshots", survey.snapshots.items[i]);
    free_survey(&survey);
    return result;
}

/* Returns 1 if the snapshot is still there after the request. */
static int ask_snapshot(struct vercel *api, const char *method, const char *id, struct error *error)
{
    AUTO_SERVICE_CALL call = {.method = method,
                              .path = vercel_path(api, VERCEL_SNAPSHOTS "/%", id)};
    if (service_perform(&api->service, &call, error) < 0)
        return vercel_is_missing(&call) ? 0 : -EIO;
    return !text_equal(json_text(json_get(json_get(call.json, "snapshot"), "status")), "deleted");
}

static int snapshot_is_there(struct vercel *api, const char *id, struct error *error)
{
    return ask_snapshot(api, "GET", id, error);
}

static int remove_snapshot(struct vercel *api, const char *id, struct error *error)
{
    int result = snapshot_is_there(api, id, error);
    if (result > 0)
        result = ask_snapshot(api, "DELETE", id, error);
    usec_t deadline = clock_after(SNAPSHOT_TIMEOUT);
    for (usec_t pause = 0; result > 0; result = snapshot_is_there(api, id, error))
        if (service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return error_set(error, EBUSY, "Vercel has not yet deleted the snapshot %s", id);
    return result;
}

static int end_session(struct vercel *api, const char *id, struct error *error)
{
    int result = vercel_session_lives(api, id, error);
    return result > 0 ? vercel_stop_session(api, id, error) : result;
}

/* Stops at the first for which `visit` does not return 0. */
static int each_noted(struct vercel *api, const char *key,
                      int (*visit)(struct vercel *, const char *, struct error *),
                      struct error *error)
{
    AUTO_TEXTS ids = {0};
    recall(api, key, &ids);
    int result = 0;
    for (size_t i = 0; i < ids.count && result == 0; i++)
        if ((result = visit(api, ids.items[i], error)) > 0)
            error_set(error, 0, "of its %s, %s is left", key, ids.items[i]);
    return result;
}

int vercel_has_remains(struct vercel *api, struct error *why)
{
    int result = each_noted(api, "sessions", vercel_session_lives, why);
    return result != 0 ? result : each_noted(api, "snapshots", snapshot_is_there, why);
}

int vercel_remove_remains(struct vercel *api, struct error *error)
{
    int result = each_noted(api, "sessions", end_session, error);
    /* A store's session takes one more snapshot as it ends. */
    if (result == 0 && api->sandbox->role == SANDBOX_FILES)
        vercel_note_remains(api, &(struct service_call){0}, &(struct error){0});
    return result < 0 ? result : each_noted(api, "snapshots", remove_snapshot, error);
}

void vercel_prune_snapshots(struct vercel *api)
{
    struct error ignored;
    AUTO_SERVICE_CALL found = {0};
    if (vercel_find(api, &found, &ignored) < 0 || !current_snapshot(&found) ||
        !text_equal(vercel_session_of(&found), sandbox_get(api->sandbox, "id")))
        return;
    struct survey survey = {.api = api, .spared = vercel_session_of(&found)};
    take_stock(&survey, &ignored);
    for (size_t i = 0; i < survey.snapshots.count; i++)
        if (!text_equal(survey.snapshots.items[i], current_snapshot(&found)) &&
            ask_snapshot(api, "DELETE", survey.snapshots.items[i], &ignored) < 0)
            break;
    free_survey(&survey);
}

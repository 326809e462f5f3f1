#include "bridge/sandbox/modal/modal.h"

#include <errno.h>

#include "bridge/sandbox/modal/direct.h"
#include "bridge/sandbox/modal/gateway.h"
#include "bridge/sandbox/modal/managed.h"

#define FOR_MANAGED "set TOOL_GATEWAY_USER_TOKEN, and MODAL_GATEWAY_URL for a gateway of your own"
#define FOR_DIRECT "set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET, or run `modal token new`"

const char *const modal_mode_names[] = {"auto", "managed", "direct", NULL};

static const struct sandbox_backend *choose(const struct sandbox_settings *settings,
                                            struct error *error)
{
    enum modal_mode mode = settings->mode;
    bool has_managed = gateway_has_token();
    bool has_direct = direct_is_configured();
    if (mode == MODAL_AUTO && has_direct && gateway_check_login(settings, &(struct error){0}) < 0)
        return &direct_backend;
    if (mode != MODAL_DIRECT && has_managed)
        return &managed_backend;
    if (mode != MODAL_MANAGED && has_direct)
        return &direct_backend;
    if (mode == MODAL_AUTO)
        error_set(error, EACCES,
                  "there are no credentials for Modal, neither managed (" FOR_MANAGED
                  ") nor direct (" FOR_DIRECT ")");
    else if (mode == MODAL_MANAGED)
        error_set(error, EACCES,
                  "--mode managed has no token for the tool gateway (" FOR_MANAGED "%s)",
                  has_direct ? "; or use --mode direct, which is set up" : "");
    else
        error_set(error, EACCES, "--mode direct has no credentials for Modal (" FOR_DIRECT "%s)",
                  has_managed ? "; or use --mode managed, which is set up" : "");
    return NULL;
}

static const struct sandbox_backend *describe(struct sandbox *probe, struct error *error)
{
    const struct sandbox_backend *backend = choose(probe->settings, error);
    return backend && backend->describe ? backend->describe(probe, error) : backend;
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    const struct sandbox_backend *backend = choose(settings, error);
    return backend ? backend->check(name, settings, found, error) : -EACCES;
}

const struct sandbox_backend *modal_backend_of(const struct sandbox *sandbox)
{
    bool is_direct = text_equal(sandbox_get(sandbox, "mode"), modal_mode_names[MODAL_DIRECT]);
    return is_direct ? &direct_backend : &managed_backend;
}

static int list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    if (!direct_is_configured())
        return error_set(error, ENOTSUP,
                         "the tool gateway cannot list sandboxes, so this needs Modal's own "
                         "credentials (" FOR_DIRECT ")");
    probe->backend = &direct_backend;
    return direct_backend.list(probe, found, error);
}

const struct sandbox_backend modal_backend = {
    .name = "modal",
    .options = "mode",
    .speaks_http = true,
    .describe = describe,
    .check = check,
    .list = list,
};

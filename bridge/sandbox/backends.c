#include "bridge/sandbox/backends.h"

#include <errno.h>

#include "bridge/sandbox/apptainer/apptainer.h"
#include "bridge/sandbox/daytona/daytona.h"
#include "bridge/sandbox/docker/docker.h"
#include "bridge/sandbox/kubernetes/kubernetes.h"
#include "bridge/sandbox/local.h"
#include "bridge/sandbox/modal/modal.h"
#include "bridge/sandbox/plugin/find.h"
#include "bridge/sandbox/plugin/plugin.h"
#include "bridge/sandbox/ssh/ssh.h"
#include "bridge/sandbox/vercel/vercel.h"

static const struct sandbox_backend *const built_in[] = {
    &local_backend, &docker_backend,  &ssh_backend,    &apptainer_backend,
    &modal_backend, &daytona_backend, &vercel_backend, &kubernetes_backend,
};

/* The one that a journal entry names. A plugin's handle says where its program is. */
static const struct sandbox_backend *backend_recorded(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in) && name; i++)
        if (text_equal(built_in[i]->name, name) || text_equal(built_in[i]->alias, name))
            return built_in[i];
    return plugin_name_is_valid(name) ? &plugin_backend : NULL;
}

const struct sandbox_backend *backend_of(const struct sandbox *sandbox)
{
    const struct sandbox_backend *backend = backend_recorded(sandbox->backend_name);
    return backend == &modal_backend ? modal_backend_of(sandbox) : backend;
}

void backend_add_names(struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        buf_format(out, "%s%s", i ? ", " : "", built_in[i]->name);
}

const struct sandbox_backend *backend_find(const char *name, struct error *error)
{
    const struct sandbox_backend *backend = backend_recorded(name);
    AUTO_FREE char *program = backend == &plugin_backend ? plugin_locate(name) : NULL;
    if (backend && (backend != &plugin_backend || program))
        return backend;
    AUTO_TEXTS plugins = {0};
    AUTO_BUF known = {0};
    plugin_list(&plugins);
    texts_sort(&plugins);
    backend_add_names(&known);
    for (size_t i = 0; i < plugins.count; i++)
        if (backend_recorded(plugins.items[i]) == &plugin_backend)
            buf_format(&known, ", %s", plugins.items[i]);
    error_set(error, ENOENT, "unknown backend '%s' (there are: %s)", name, known.data);
    return NULL;
}

bool backend_honours(const struct sandbox_backend *backend, const char *option)
{
    AUTO_TEXTS names = {0};
    texts_split(&names, backend->options, " ");
    return texts_contain(&names, option);
}

#include "bridge/sandbox/modal/direct.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bridge/python.h"
#include "bridge/sandbox/cloud/cloud.h"
#include "bridge/sandbox/modal/modal.h"
#include "bridge/sandbox/plugin/plugin.h"
#include "helper/base/environment.h"
#include "helper/base/file.h"

#define PYTHON_VARIABLE "CUSTODY_MODAL_PYTHON"
#define SOURCE_VARIABLE "CUSTODY_MODAL_PLUGIN"
#define SECRET_VARIABLES                                                                           \
    "MODAL_TOKEN_ID MODAL_TOKEN_SECRET MODAL_ACCESS_TOKEN MODAL_OAUTH_REFRESH_TOKEN"
#define PROFILES_LIMIT (1 << 20)

/* The empty entry of the path is the current directory, whose files must not be imported. */
#define LOADER                                                                                     \
    "import sys; sys.path[:] = filter(None, sys.path); import os; "                                \
    "exec(compile(os.environ.pop('" SOURCE_VARIABLE "'), '<custody modal>', 'exec'))"

/* direct.py, which the Makefile embeds. */
extern const char modal_plugin[];

static char *profiles_path(void)
{
    const char *chosen = cloud_variable("MODAL_CONFIG_PATH");
    const char *home = cloud_variable("HOME");
    return chosen ? text_copy(chosen) : text_format("%s/.modal.toml", home ? home : "");
}

bool direct_is_configured(void)
{
    AUTO_FREE char *path = profiles_path();
    return (cloud_variable("MODAL_TOKEN_ID") && cloud_variable("MODAL_TOKEN_SECRET")) ||
           access(path, F_OK) == 0;
}

/* Those of every profile: what is quoted after each of these keys. */
static void find_secrets(struct texts *values)
{
    static const char *const keys[] = {"token_id", "token_secret", "access_token", "refresh_token"};
    AUTO_FREE char *path = profiles_path();
    AUTO_BUF profiles = {0};
    file_read(AT_FDCWD, path, PROFILES_LIMIT, &profiles);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        for (const char *at = buf_text(&profiles); (at = strstr(at, keys[i]));) {
            at += strlen(keys[i]);
            at += strspn(at, " \t=\"'");
            size_t length = strcspn(at, "\"'\n");
            if (strchr("\"'", at[-1]) && length >= SECRET_MIN_BYTES && length <= SECRET_MAX_BYTES)
                texts_adopt(values, text_copy_bytes(at, length));
        }
    }
}

static char *python_of_modal(void)
{
    bool is_named = false;
    AUTO_FREE char *program = path_find_program("modal");
    AUTO_FREE char *script = program ? realpath(program, NULL) : NULL;
    return script ? python_behind(script, &is_named) : NULL;
}

/* `recorded` is the one that made the sandbox, or NULL. */
static char *find_python(const char *recorded, struct error *error)
{
    const char *chosen = cloud_variable(PYTHON_VARIABLE);
    if (!chosen && recorded && path_is_program(recorded))
        return text_copy(recorded);
    char *python = !chosen               ? python_of_modal()
                   : strchr(chosen, '/') ? path_absolute(chosen)
                                         : path_find_program(chosen);
    if (!python || !path_is_program(python))
        text_replace(&python, chosen ? NULL : path_find_program("python3"));
    if (!python && chosen)
        error_set(error, ENOENT, PYTHON_VARIABLE " is %s, which is not a program", chosen);
    else if (!python)
        error_set(error, ENOENT,
                  "--mode direct needs Python and Modal's SDK (install it with `pipx install "
                  "modal`, or set " PYTHON_VARIABLE " to a Python that has it)");
    return python;
}

static int launch(const struct sandbox *sandbox, struct texts *argv, struct texts *environment,
                  struct error *error)
{
    char *python = find_python(sandbox_get(sandbox, "program"), error);
    if (!python)
        return -ENOENT;
    texts_adopt(argv, python);
    texts_add(argv, "-c");
    texts_add(argv, LOADER);
    environment_set(environment, "PYTHONSAFEPATH", "1");
    environment_set(environment, SOURCE_VARIABLE, modal_plugin);
    return 0;
}

/* Its program is NULL if there is no Python. */
static const struct plugin *locate(struct error *error)
{
    static char secrets[] = SECRET_VARIABLES;
    static struct plugin plugin = {.secrets = secrets, .prepares = true};
    plugin.mode = modal_mode_names[MODAL_DIRECT];
    text_replace(&plugin.program, find_python(NULL, error));
    return &plugin;
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    struct sandbox probe = {.backend = &direct_backend, .backend_name = name, .settings = settings};
    const struct plugin *plugin = locate(error);
    return plugin->program ? plugin_check(plugin, &probe, found, error) : -ENOENT;
}

static int create(struct sandbox *sandbox, struct error *error)
{
    const struct plugin *plugin = locate(error);
    return plugin->program ? plugin_create(plugin, sandbox, error) : -ENOENT;
}

static int list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    const struct plugin *plugin = locate(error);
    return plugin->program ? plugin_enumerate(plugin, probe, found, error) : -ENOENT;
}

/* No `renew`: Modal fixes a sandbox's life when it is made. */
const struct sandbox_backend direct_backend = {
    .name = "modal",
    .options = "mode image cpus memory network ttl persist",
    .secret_variables = SECRET_VARIABLES,
    .find_secrets = find_secrets,
    .launch = launch,
    .check = check,
    .create = create,
    .exec = plugin_exec,
    .cancel = plugin_cancel,
    .destroy = plugin_destroy,
    .look = plugin_look,
    .list = list,
};

#include "bridge/sandbox/ssh/login.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"

#define SETTING_PREFIX "set."

/* For connecting and logging in, and then for the slowest script, which ends processes. */
#define TIMEOUT (45 * SECOND)

/* ssh takes the first value that it gets for a key, so --set cannot change these. */
static const char *const fixed[] = {
    "BatchMode=yes",      "ControlPersist=no", "ClearAllForwardings=yes", "PermitLocalCommand=no",
    "RemoteCommand=none", "RequestTTY=no",     "ControlMaster=no",
};

static const char *find_setting(const struct sandbox *sandbox, size_t index)
{
    AUTO_FREE char *name = text_format(SETTING_PREFIX "%zu", index);
    return sandbox_get(sandbox, name);
}

int login_take_settings(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_settings *settings = sandbox->settings;
    if (!settings->host || !settings->host[0])
        return error_set(error, EINVAL, "the ssh backend needs --host HOST");
    if (settings->key && access(settings->key, R_OK) < 0)
        return error_from_errno(error, "cannot read the --key %s", settings->key);
    AUTO_FREE char *port = settings->port ? text_format("%d", (int)settings->port) : NULL;
    AUTO_FREE char *key = settings->key ? path_absolute(settings->key) : NULL;
    sandbox_set(sandbox, "host", settings->host);
    sandbox_set(sandbox, "user", settings->user);
    sandbox_set(sandbox, "port", port);
    sandbox_set(sandbox, "key", key);
    for (size_t i = 0; i < settings->extras.count || find_setting(sandbox, i); i++) {
        AUTO_FREE char *name = text_format(SETTING_PREFIX "%zu", i);
        sandbox_set(sandbox, name, i < settings->extras.count ? settings->extras.items[i] : NULL);
    }
    return 0;
}

static int number_set(const struct sandbox *sandbox, const char *prefix, int otherwise)
{
    const char *setting;
    for (size_t i = 0; (setting = find_setting(sandbox, i)); i++) {
        if (strncasecmp(setting, prefix, strlen(prefix)) != 0)
            continue;
        char *end;
        long number = strtol(setting + strlen(prefix), &end, 10);
        return number > 0 && number <= UINT16_MAX && !*end ? (int)number : otherwise;
    }
    return otherwise;
}

struct pulse login_pulse(const struct sandbox *sandbox)
{
    return (struct pulse){number_set(sandbox, "ServerAliveInterval=", 5),
                          number_set(sandbox, "ServerAliveCountMax=", 6)};
}

static void add_socket(struct texts *argv, const char *socket)
{
    AUTO_BUF path = {0};
    for (const char *at = socket ? socket : "none"; *at; at++)
        buf_add(&path, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    texts_add_option(argv, "-S", path.data);
}

static void compose(const struct sandbox *sandbox, const char *socket, bool is_master,
                    struct texts *argv)
{
    struct pulse pulse = login_pulse(sandbox);
    texts_add(argv, "ssh");
    add_socket(argv, socket);
    texts_add_option(argv, "-o", is_master ? "ControlMaster=yes" : NULL);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        texts_add_option(argv, "-o", fixed[i]);
    texts_add_option(argv, "-l", sandbox_get(sandbox, "user"));
    texts_add_option(argv, "-p", sandbox_get(sandbox, "port"));
    texts_add_option(argv, "-i", sandbox_get(sandbox, "key"));
    for (size_t i = 0; find_setting(sandbox, i); i++)
        texts_add_option(argv, "-o", find_setting(sandbox, i));
    texts_add_option(argv, "-o", "LogLevel=ERROR");
    texts_add_option(argv, "-o", "ConnectTimeout=15");
    texts_adopt(argv, text_format("-oServerAliveInterval=%d", pulse.seconds));
    texts_adopt(argv, text_format("-oServerAliveCountMax=%d", pulse.misses));
    texts_add_option(argv, "--", sandbox_get(sandbox, "host"));
    texts_add(argv, "exec /bin/sh -c '" LOGIN_NEXT_SCRIPT "'");
}

int login_open(struct login *login, const struct sandbox *sandbox, const char *socket,
               bool is_master, struct error *error)
{
    AUTO_FREE char *token = random_token();
    memcpy(login->token, token, sizeof login->token);
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    compose(sandbox, socket, is_master, &argv);
    environment_inherit(&environment);
    /* BatchMode does not reach the ssh that goes to a jump host. */
    environment_set(&environment, "SSH_ASKPASS_REQUIRE", "never");
    struct tethered program = {.argv = argv.items, .environment = &environment};
    struct coprocess_ends ends;
    if (coprocess_open(&login->coprocess, program, &ends, error) < 0)
        return -ECHILD;
    login->out = (struct login_output){.fd = ends.stream, .target = -1};
    login->err = (struct login_output){.fd = ends.stderr_fd, .target = -1};
    login->input = -1;
    login->interrupt = sandbox->interrupt;
    login->timeout = TIMEOUT;
    return 0;
}

static void forget(struct login *login)
{
    buf_free(&login->out.pending);
    buf_free(&login->out.kept);
    buf_free(&login->err.pending);
    buf_free(&login->err.kept);
    buf_free(&login->unsent);
    *login = (struct login){0};
}

void login_keep(struct login *login)
{
    forget(login);
}

void login_close(struct login *login)
{
    if (!login->coprocess.reaper_pid)
        return;
    coprocess_stop(&login->coprocess);
    fd_close(&login->out.fd);
    fd_close(&login->err.fd);
    forget(login);
}

void login_add_line(struct buf *out, const char *script)
{
    buf_add_text(out, "_custody_n=$(printf '\\n.'); _custody_n=${_custody_n%.}; _custody='");
    for (; *script; script++) {
        if (*script == '\'')
            buf_add_text(out, "'\\''");
        else if (*script == '\n')
            buf_add_text(out, "'\"$_custody_n\"'");
        else
            buf_add_byte(out, *script);
    }
    buf_add_text(out, "'; eval \"$_custody\"\n");
}

#include "bridge/docker/discover.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "bridge/docker/sha256.h"
#include "bridge/docker/version.h"
#include "helper/base/file.h"
#include "helper/base/json.h"
#include "helper/base/texts.h"

#define CONFIG_LIMIT (16 << 20)
#define DEFAULT_TLS_HOST "tcp://localhost:2376"

/* To the CLI, an empty variable is an unset one. */
static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *docker_config_directory(void)
{
    if (setting("DOCKER_CONFIG"))
        return path_absolute(setting("DOCKER_CONFIG"));
    const char *home = setting("HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    AUTO_FREE char *path = text_format("%s/.docker", home ? home : user ? user->pw_dir : ".");
    return path_absolute(path);
}

static char *existing_file(const char *directory, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", directory, name);
    return access(path, F_OK) == 0 || errno == EACCES ? text_copy(path) : NULL;
}

static void find_certificates(struct http_tls *tls, const char *directory)
{
    tls->authority = existing_file(directory, "ca.pem");
    tls->certificate = existing_file(directory, "cert.pem");
    tls->key = existing_file(directory, "key.pem");
}

static bool can_have_tls(const struct docker_endpoint *endpoint)
{
    return text_after(endpoint->host, "tcp://");
}

static int from_variables(struct docker_endpoint *endpoint, const char *config, struct error *error)
{
    bool verify = setting("DOCKER_TLS_VERIFY");
    bool use_tls = verify || setting("DOCKER_TLS");
    const char *host = setting("DOCKER_HOST");
    if (!host)
        host = use_tls ? DEFAULT_TLS_HOST : DOCKER_DEFAULT_HOST;
    int result = docker_endpoint_set_host(endpoint, host, "DOCKER_HOST", error);
    if (result < 0 || !use_tls || !can_have_tls(endpoint))
        return result;

    const char *chosen = setting("DOCKER_CERT_PATH");
    AUTO_FREE char *certificates = path_absolute(chosen ? chosen : config);
    endpoint->use_tls = true;
    endpoint->tls.skip_verify = !verify;
    find_certificates(&endpoint->tls, certificates);
    /* Without it the system's authorities would be trusted, which the user did not ask for. */
    if (verify && !endpoint->tls.authority)
        endpoint->tls.authority = text_format("%s/ca.pem", certificates);
    return 0;
}

static int read_context(const char *path, const char *name, struct json **meta, struct error *error)
{
    AUTO_BUF text = {0};
    struct error cause;
    int result = file_read(AT_FDCWD, path, CONFIG_LIMIT, &text);
    if (result < 0)
        error_set(&cause, -result, "%s", strerror(-result));
    else
        result = json_parse(buf_text(&text), text.length, meta, &cause);
    if (result == 0)
        return 0;
    return error_set(error, -result,
                     "cannot use the Docker context '%s': %s: %s (choose one from `docker context "
                     "ls`, or set DOCKER_HOST)",
                     name, path, cause.text);
}

static int from_context(struct docker_endpoint *endpoint, const char *config, const char *name,
                        struct error *error)
{
    AUTO_FREE char *digest = sha256_hex(name);
    AUTO_FREE char *path = text_format("%s/contexts/meta/%s/meta.json", config, digest);
    AUTO_JSON *meta = NULL;
    int result = read_context(path, name, &meta, error);
    if (result < 0)
        return result;
    const struct json *docker = json_get(json_get(meta, "Endpoints"), "docker");
    const char *host = json_text(json_get(docker, "Host"));
    if (!host)
        return error_set(error, EINVAL,
                         "cannot use the Docker context '%s': it names no engine (give it one with "
                         "`docker context update`, or set DOCKER_HOST)",
                         name);
    AUTO_FREE char *origin = text_format("the context '%s'", name);
    result = docker_endpoint_set_host(endpoint, host, origin, error);
    if (result < 0 || !can_have_tls(endpoint))
        return result;

    struct http_tls *tls = &endpoint->tls;
    AUTO_FREE char *certificates = text_format("%s/contexts/tls/%s/docker", config, digest);
    find_certificates(tls, certificates);
    tls->skip_verify = json_is(json_get(docker, "SkipTLSVerify"), JSON_TRUE);
    endpoint->use_tls = tls->skip_verify || tls->authority || tls->certificate;
    return 0;
}

/* The CLI passes over a config.json that it cannot read. It may well read one that is too loose for
 * our parser, though, so a broken file that speaks of a context is an error here. */
static int current_context(const char *config, char **name, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/config.json", config);
    AUTO_BUF text = {0};
    if (file_read(AT_FDCWD, path, CONFIG_LIMIT, &text) < 0 && text.length == 0)
        return 0;
    if (!strstr(buf_text(&text), "currentContext"))
        return 0;
    AUTO_JSON *document = NULL;
    struct error cause;
    if (json_parse(buf_text(&text), text.length, &document, &cause) < 0)
        return error_set(error, EINVAL,
                         "cannot tell which Docker context is current: %s: %s (mend the file, or "
                         "set DOCKER_HOST)",
                         path, cause.text);
    *name = text_copy(json_text(json_get(document, "currentContext")));
    return 0;
}

static int find_host(struct docker_endpoint *endpoint, struct error *error)
{
    AUTO_FREE char *config = docker_config_directory();
    if (setting("DOCKER_HOST"))
        return from_variables(endpoint, config, error);
    AUTO_FREE char *context = text_copy(setting("DOCKER_CONTEXT"));
    int result = context ? 0 : current_context(config, &context, error);
    if (result < 0)
        return result;
    if (!context || !*context || text_equal(context, "default"))
        return from_variables(endpoint, config, error);
    return from_context(endpoint, config, context, error);
}

char *docker_engine_name(void)
{
    if (setting("DOCKER_HOST"))
        return text_copy(setting("DOCKER_HOST"));
    AUTO_FREE char *config = docker_config_directory();
    AUTO_FREE char *context = text_copy(setting("DOCKER_CONTEXT"));
    if (!context)
        current_context(config, &context, &(struct error){0});
    return text_copy(context && *context ? context : "default");
}

int docker_discover(struct docker_endpoint *endpoint, struct error *error)
{
    int result = find_host(endpoint, error);
    const char *version = setting("DOCKER_API_VERSION");
    if (result < 0 || !version)
        return result;
    const char *number = version + (*version == 'v');
    if (docker_version_rank(number) < 0)
        return error_set(error, EINVAL,
                         "cannot use DOCKER_API_VERSION='%s': that is not a version (write it like "
                         "1.44, or unset it)",
                         version);
    endpoint->api_version = text_copy(number);
    return 0;
}

bool docker_is_at_default_socket(void)
{
    AUTO_ENDPOINT endpoint = {0};
    return setting("HOME") && docker_discover(&endpoint, &(struct error){0}) == 0 &&
           text_equal(endpoint.host, DOCKER_DEFAULT_HOST);
}

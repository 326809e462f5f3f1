#include "bridge/sandbox/modal/gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "bridge/docker/sha256.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"

#define LOGIN_LIMIT ((size_t)4 << 20)
#define BLANKS " \t\r\n"

/* To be freed; NULL if nothing is left. */
static char *trimmed(const char *text, const char *edges)
{
    return text && text[strspn(text, edges)] ? text_trimmed(text, edges) : NULL;
}

char *gateway_origin(struct error *error)
{
    char *whole = trimmed(getenv("MODAL_GATEWAY_URL"), BLANKS "/");
    if (whole)
        return whole;
    AUTO_FREE char *scheme = trimmed(getenv("TOOL_GATEWAY_SCHEME"), BLANKS);
    AUTO_FREE char *domain = trimmed(getenv("TOOL_GATEWAY_DOMAIN"), BLANKS "/");
    bool is_plain = scheme && strcasecmp(scheme, "http") == 0;
    if (scheme && !is_plain && strcasecmp(scheme, "https") != 0) {
        error_set(error, EINVAL, "TOOL_GATEWAY_SCHEME must be http or https");
        return NULL;
    }
    return text_format("%s://modal-gateway.%s", is_plain ? "http" : "https",
                       domain ? domain : "nousresearch.com");
}

char *gateway_stored_token(void)
{
    const char *own = cloud_variable("HERMES_HOME");
    const char *home = own ? own : cloud_variable("HOME");
    if (!home)
        return NULL;
    AUTO_FREE char *path = text_format("%s%s/auth.json", home, own ? "" : "/.hermes");
    AUTO_BUF text = {0};
    AUTO_JSON *login = NULL;
    struct stat about;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode) &&
        file_read(AT_FDCWD, path, LOGIN_LIMIT, &text) == 0)
        json_parse(buf_text(&text), text.length, &login, NULL);
    const struct json *provider = json_get(json_get(login, "providers"), "nous");
    return trimmed(json_text(json_get(provider, "access_token")), BLANKS);
}

char *gateway_token(void)
{
    char *token = trimmed(getenv(GATEWAY_TOKEN_VARIABLE), BLANKS);
    return token ? token : gateway_stored_token();
}

int gateway_connect(struct service *service, struct sandbox *sandbox, struct error *error)
{
    service_close(service);
    AUTO_FREE char *origin = gateway_origin(error);
    AUTO_FREE char *token = gateway_token();
    struct cloud_account account = {
        "the tool gateway", "set " GATEWAY_TOKEN_VARIABLE ", or log in with Hermes", origin, token};
    return origin ? cloud_connect(service, sandbox, &account, error) : -EINVAL;
}

/* The login may have been renewed since the service was opened, so it is not read again. */
bool gateway_has_same_token(const struct service *service, const struct sandbox *sandbox)
{
    const char *token = text_after(service->headers.items[0], "Authorization: Bearer ");
    return token && cloud_has_same_token(sandbox, token);
}

char *gateway_path(const struct sandbox *sandbox, const char *rest)
{
    struct buf path = {0};
    buf_add_text(&path, "/v1/sandboxes/");
    quote_url(&path, sandbox_get(sandbox, "id"));
    buf_format(&path, "/%s", rest);
    return buf_take(&path);
}

char *gateway_uuid(const struct sandbox *sandbox, const char *purpose)
{
    AUTO_FREE char *seed = text_format("%s\n%s", sandbox->name, purpose);
    AUTO_FREE char *hex = sha256_hex(seed);
    return text_format("%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15, hex + 18);
}

int64_t gateway_life(const struct sandbox *sandbox)
{
    return cloud_ttl(sandbox, CLOUD_DEFAULT_TTL) / MILLISECOND;
}

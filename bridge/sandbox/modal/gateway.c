#include "bridge/sandbox/modal/gateway.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "bridge/docker/sha256.h"
#include "bridge/sandbox/modal/login.h"
#include "helper/base/quote.h"

#define ADVICE "set " GATEWAY_TOKEN_VARIABLE ", or log in with Hermes"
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

static char *given_token(void)
{
    return trimmed(getenv(GATEWAY_TOKEN_VARIABLE), BLANKS);
}

bool gateway_has_token(void)
{
    AUTO_FREE char *given = given_token();
    AUTO_LOGIN login = login_read();
    return given || login.token;
}

int gateway_check_login(const struct sandbox_settings *settings, struct error *error)
{
    AUTO_FREE char *given = given_token();
    AUTO_LOGIN login = login_read();
    usec_t life = settings->ttl ? settings->ttl : CLOUD_DEFAULT_TTL;
    if (given || !login.token || login_lasts(&login, life))
        return 0;
    long long minutes = (login.expiry - time(NULL)) / 60;
    bool is_over = !login_lasts(&login, 60 * SECOND);
    AUTO_FREE char *python = login_find_python(NULL);
    struct error why;
    if (login_renew(&login, python, &why) == 0)
        return 0;
    if (is_over)
        return error_set(
            error, EACCES,
            "Hermes' login has expired or is about to, and cannot be renewed: %s (" ADVICE ")",
            why.text);
    return error_set(
        error, EACCES,
        "Hermes' login expires in %lld minutes, too soon to end the sandbox, and cannot "
        "be renewed: %s (give a --ttl 3 minutes shorter than that; or " ADVICE ")",
        minutes, why.text);
}

bool gateway_awaits_renewal(void)
{
    AUTO_FREE char *given = given_token();
    AUTO_LOGIN login = login_read();
    return !given && login.refresh_token && !login_lasts(&login, 0);
}

/* A login that cannot be renewed is still tried: the gateway is the judge of it. */
static char *current_token(const struct sandbox *sandbox)
{
    char *given = given_token();
    if (given)
        return given;
    AUTO_LOGIN login = login_read();
    if (!login_lasts(&login, 0)) {
        AUTO_FREE char *python = login_find_python(sandbox_get(sandbox, "hermes_python"));
        login_renew(&login, python, &(struct error){0});
    }
    return login.token ? text_copy(login.token) : NULL;
}

/* To be freed; NULL if the token does not say whose it is. */
static char *account_digest(const struct sandbox *sandbox, const char *token)
{
    AUTO_FREE char *account = login_account(token);
    if (!account)
        return NULL;
    AUTO_FREE char *salted = text_format("%s\n%s", sandbox->name ? sandbox->name : "", account);
    return sha256_hex(salted);
}

/* A sweep may come after the token's end, and with another PATH. */
static void note_login(struct sandbox *sandbox, const char *token)
{
    AUTO_FREE char *given = given_token();
    AUTO_FREE char *python = given ? NULL : login_find_python(NULL);
    AUTO_FREE char *digest = account_digest(sandbox, token);
    sandbox_set(sandbox, "hermes_python", python);
    sandbox_set(sandbox, "account", digest);
}

int gateway_connect(struct service *service, struct sandbox *sandbox, struct error *error)
{
    service_close(service);
    AUTO_FREE char *origin = gateway_origin(error);
    if (!origin)
        return -EINVAL;
    AUTO_FREE char *token = current_token(sandbox);
    struct cloud_account account = {"the tool gateway", ADVICE, origin, token};
    bool is_new = !sandbox_get(sandbox, "service");
    int result = cloud_connect(service, sandbox, &account, error);
    if (result == 0 && is_new && token)
        note_login(sandbox, token);
    return result;
}

/* The login may have been renewed since the service was opened, so it is not read again. */
static const char *token_of(const struct service *service)
{
    return text_after(service->headers.items[0], "Authorization: Bearer ");
}

bool gateway_is_same_account(const struct service *service, const struct sandbox *sandbox)
{
    AUTO_FREE char *digest = account_digest(sandbox, token_of(service));
    return cloud_has_same_token(sandbox, token_of(service)) ||
           (digest && text_equal(digest, sandbox_get(sandbox, "account")));
}

int gateway_perform(struct service *service, struct sandbox *sandbox, struct service_call *call,
                    struct error *error)
{
    int result = service_perform(service, call, error);
    if (call->status != 401)
        return result;
    AUTO_SERVICE renewed = SERVICE_CLOSED;
    if (gateway_connect(&renewed, sandbox, &(struct error){0}) < 0 ||
        text_equal(token_of(&renewed), token_of(service)))
        return result;
    /* An idempotency key means nothing in another account. */
    if (sandbox_get(sandbox, "creating") && !gateway_is_same_account(&renewed, sandbox))
        return result;
    renewed.interrupt = service->interrupt;
    service_close(service);
    *service = renewed;
    renewed = SERVICE_CLOSED;
    bool was_in_doubt = call->is_in_doubt;
    result = service_perform(service, call, error);
    call->is_in_doubt = call->is_in_doubt || was_in_doubt;
    return result;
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

#include "bridge/sandbox/cloud/cloud.h"

#include <errno.h>
#include <poll.h>

#include "bridge/docker/sha256.h"
#include "bridge/http/trust.h"
#include "helper/base/fd.h"

const char *cloud_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *digest_of(const struct sandbox *sandbox, const char *token)
{
    AUTO_FREE char *salted = text_format("%s\n%s", sandbox->name ? sandbox->name : "", token);
    AUTO_FREE char *digest = sha256_hex(salted);
    return text_copy_bytes(digest, 24);
}

bool cloud_has_same_token(const struct sandbox *sandbox, const char *token)
{
    AUTO_FREE char *digest = digest_of(sandbox, token);
    return text_equal(digest, sandbox_get(sandbox, "made_with"));
}

void cloud_adopt_token(struct sandbox *sandbox, const char *token)
{
    AUTO_FREE char *digest = digest_of(sandbox, token);
    sandbox_set(sandbox, "made_with", digest);
}

int cloud_connect(struct service *service, struct sandbox *sandbox,
                  const struct cloud_account *account, struct error *error)
{
    *service = (struct service){.title = account->title,
                                .advice = account->advice,
                                .secrets = sandbox->secrets,
                                .interrupt = sandbox->interrupt};
    if (!account->token)
        return error_set(error, EACCES, "there are no credentials for %s (%s)", account->title,
                         account->advice);
    const char *recorded = sandbox_get(sandbox, "service");
    AUTO_FREE char *meant = trust_tidy(account->url);
    if (recorded && !text_equal(recorded, meant) && !cloud_has_same_token(sandbox, account->token))
        return error_set(error, EXDEV,
                         "the sandbox is at %s, and the credentials here are for another address "
                         "(set those that it was made with)",
                         recorded);
    int result = service_open(service, recorded ? recorded : meant, account->token, error);
    if (result == 0 && !recorded) {
        sandbox_set(sandbox, "service", service->url);
        cloud_adopt_token(sandbox, account->token);
    }
    return result;
}

usec_t cloud_ttl(const struct sandbox *sandbox, usec_t most)
{
    return sandbox->settings->ttl ? sandbox->settings->ttl : usec_min(CLOUD_DEFAULT_TTL, most);
}

int cloud_begin_create(struct service *service, struct sandbox *sandbox, struct error *error)
{
    if (sandbox->interrupt >= 0 && fd_wait(sandbox->interrupt, POLLIN, 0))
        return error_set(error, EINTR, "the run ended before its sandbox was up");
    service->interrupt = -1;
    sandbox_set(sandbox, "creating", "yes");
    return sandbox->record(sandbox, error);
}

int cloud_settle_create(struct sandbox *sandbox, const char *id, struct error *error)
{
    sandbox_set(sandbox, "id", id);
    sandbox_set(sandbox, "creating", NULL);
    return sandbox->record(sandbox, error);
}

enum sandbox_presence cloud_unless_creating(const struct sandbox *sandbox,
                                            enum sandbox_presence presence, struct error *why)
{
    if (!sandbox_get(sandbox, "creating"))
        return presence;
    error_set(
        why, EINPROGRESS,
        "a create was sent and never answered, so it may yet come about, and would then expire "
        "by itself (sweep again later; once you are sure, use custody forget)");
    return SANDBOX_UNKNOWN;
}

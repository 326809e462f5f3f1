#include "bridge/sandbox/vercel/account.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/cloud/cloud.h"
#include "helper/base/base64.h"

static struct json *read_claims(const char *token)
{
    const char *dot = strchr(token, '.');
    AUTO_BUF payload = {0};
    struct json *claims = NULL;
    if (dot && base64_decode(&payload, dot + 1, strcspn(dot + 1, ".")))
        json_parse(buf_text(&payload), payload.length, &claims, NULL);
    return claims;
}

void vercel_account_read(struct vercel_account *account)
{
    const char *oidc = cloud_variable("VERCEL_OIDC_TOKEN");
    *account = (struct vercel_account){.token = oidc ? oidc : cloud_variable("VERCEL_TOKEN"),
                                       .team = cloud_variable("VERCEL_TEAM_ID"),
                                       .project = cloud_variable("VERCEL_PROJECT_ID"),
                                       .claims = oidc ? read_claims(oidc) : NULL};
    if (oidc && !(account->team && account->project)) {
        account->team = json_text(json_get(account->claims, "owner_id"));
        account->project = json_text(json_get(account->claims, "project_id"));
    }
}

int vercel_account_check(const struct vercel_account *account, struct error *error)
{
    if (account->token && account->team && account->project)
        return 0;
    if (cloud_variable("VERCEL_OIDC_TOKEN"))
        return error_set(error, EACCES,
                         "VERCEL_OIDC_TOKEN is not a JWT that names a team and a project (get "
                         "another, or set VERCEL_TEAM_ID and VERCEL_PROJECT_ID too)");
    if (!account->token && !account->team && !account->project)
        return error_set(error, EACCES, "there are no credentials for Vercel (" VERCEL_ADVICE ")");
    return error_set(error, EACCES, "the credentials for Vercel are incomplete; missing:%s%s%s",
                     account->token ? "" : " VERCEL_TOKEN", account->team ? "" : " VERCEL_TEAM_ID",
                     account->project ? "" : " VERCEL_PROJECT_ID");
}

bool vercel_account_is_for(const struct vercel_account *account, const char *team,
                           const char *project)
{
    return account->claims && text_equal(json_text(json_get(account->claims, "owner_id")), team) &&
           text_equal(json_text(json_get(account->claims, "project_id")), project);
}

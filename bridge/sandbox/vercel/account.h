/* The Vercel credentials in the environment. */
#pragma once

#include "helper/base/json.h"

#define VERCEL_ADVICE "set VERCEL_OIDC_TOKEN; or VERCEL_TOKEN, VERCEL_TEAM_ID and VERCEL_PROJECT_ID"

struct vercel_account {
    const char *token; /* NULL if there is none */
    const char *team;
    const char *project;
    struct json *claims; /* of an OIDC token */
};

void vercel_account_read(struct vercel_account *account);

/* Fails, naming what is missing, unless it has a token, a team and a project. */
int vercel_account_check(const struct vercel_account *account, struct error *error);

/* Whether it has an OIDC token that was issued for that team and project. */
bool vercel_account_is_for(const struct vercel_account *account, const char *team,
                           const char *project);

/* Hermes' stored login, whose token lasts only minutes. Its refresh token is good for one use, and
 * a second use revokes the login, so custody never sends it or writes the file: Hermes' own code
 * does, under Hermes' own locks. */
#pragma once

#include <time.h>

#include "helper/base/clock.h"
#include "helper/base/error.h"

struct login {
    char *token;         /* NULL if there is no login */
    char *refresh_token; /* or NULL */
    bool expires;
    time_t expiry;
};

#define AUTO_LOGIN __attribute__((cleanup(login_free))) struct login

struct login login_read(void);
void login_free(struct login *login);

/* Whether it is good for that long, with two minutes to spare. */
bool login_lasts(const struct login *login, usec_t duration);

/* The Python that should have Hermes, to be freed; or NULL. `recorded` may be NULL. */
char *login_find_python(const char *recorded);

/* Has Hermes renew the login if that is due, and reads it again. Success also shows that Hermes can
 * be called later. `python` may be NULL. */
int login_renew(struct login *login, const char *python, struct error *error);

/* Whom a token is for, to be freed; or NULL if it does not say. No signature is checked. */
char *login_account(const char *token);

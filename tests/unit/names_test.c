/* Which names say that their value is a secret. */
#include <criterion/criterion.h>

#include "helper/mask/names.h"

Test(names, those_of_secrets)
{
    const char *const names[] = {"GITHUB_TOKEN",  "PGPASSWORD", "apiKey",  "AWS_SECRET_ACCESS_KEY",
                                 "OPENAI_KEY2",   "MYSQL_PWD",  "DB_PASS", "npm_config__auth",
                                 "Authorization", "SENTRY_DSN"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cr_expect(name_says_secret(names[i]), "%s", names[i]);
}

Test(names, those_that_only_look_like_it)
{
    const char *const names[] = {"",
                                 "_",
                                 "PWD",
                                 "OLDPWD",
                                 "PATH",
                                 "MAX_TOKENS",
                                 "TOKENIZERS_PARALLELISM",
                                 "SSH_AUTH_SOCK",
                                 "XAUTHORITY",
                                 "GIT_AUTHOR_NAME",
                                 "TOKEN_FILE",
                                 "MONKEY",
                                 "BYPASS"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cr_expect_not(name_says_secret(names[i]), "%s", names[i]);
}

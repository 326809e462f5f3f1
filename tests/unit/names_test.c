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

static bool is_guessed(const char *name, const char *value)
{
    AUTO_TEXTS found = {0};
    guess_from_pair(&found, name, value);
    return found.count > 0;
}

Test(names, a_key_is_guessed_only_if_more_speaks_for_it)
{
    cr_expect(is_guessed("SIGNING_KEY", "correct horse"));
    cr_expect(is_guessed("OPENAI_KEY", "kq7Zp2Xw9vLm4Rt8"));
    cr_expect_not(is_guessed("CACHE_KEY", "linux-c81e728d9d4c2f63"));
    cr_expect_not(is_guessed("SORT_KEY", "created_at"));
    cr_expect_not(is_guessed("MENU_KEY", "main-navigation"));
}

Test(names, plain_values_are_not_guessed)
{
    const char *const values[] = {"short", "1234567890", "disabled", "/srv/app/token", "gcp.json"};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        cr_expect_not(is_guessed("API_TOKEN", values[i]), "%s", values[i]);
    cr_expect(is_guessed("API_TOKEN", "/JalrXUtnFEMI/K7MDENG/bPxRfiCY"));
    cr_expect_not(is_guessed("TOKEN_URL", "https://example.test/token"));
    cr_expect(is_guessed("DATABASE_URL", "postgres://app:hunter2hunter2@db/app"));
    cr_expect_not(is_guessed("DATABASE_URL", "postgres://postgres:postgres@db/app"));
}

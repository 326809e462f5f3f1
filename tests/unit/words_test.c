#include "helper/mask/words.h"

#include <string.h>

#include "tests/unit/property.h"

static void note(void *context, const char *name, const char *value)
{
    AUTO_FREE char *pair = TEXT_JOIN(name, "=", value);
    if (!texts_contain(context, pair))
        texts_add(context, pair);
}

/* The arguments are separated by tabs. */
static struct texts find(const char *line)
{
    AUTO_TEXTS argv = {0};
    struct texts found = {0};
    texts_split(&argv, line, "\t");
    words_find_secrets(&argv, note, &found);
    return found;
}

Test(words, secrets_are_found)
{
    static const char *const cases[][2] = {
        {"prog\t--token\tabc def", "token=abc def"},
        {"prog\t--api-key=a&b c", "api-key=a&b c"},
        {"env\tDB_PASSWORD=swordfish", "DB_PASSWORD=swordfish"},
        {"docker\t--env=MY_PASS=swordfish", "MY_PASS=swordfish"},
        {"curl\t-H\tAuthorization: Bearer abc", "Authorization=abc"},
        {"curl\t-H\tX-Api-Key: abc", "X-Api-Key=abc"},
        {"curl\t-u\tme:swordfish", "password=swordfish"},
        {"curl\t-d\t{\"token\":\"abc\"}", "token=abc"},
        {"curl\thttp://host/?access_token=a1&b=2", "access_token=a1"},
        {"psql\tpg://me:swordfish@host/db", "password=swordfish"},
        {"sh\t-c\tcd x; prog --token 'a b'|cat", "token=a b"},
        {"sh\t-ec\tTOKEN=abc1 prog", "TOKEN=abc1"},
        {"sh\t-c\tsh -c \"prog --password \\\"swordfish\\\"\"", "password=swordfish"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_TEXTS found = find(cases[i][0]);
        cr_expect(texts_contain(&found, cases[i][1]), "%s", cases[i][0]);
    }
}

Test(words, other_arguments_are_not_secrets)
{
    static const char *const cases[] = {
        "prog\t--token-file\tsomewhere\t--max-tokens\t4096\t--token\t--verbose",
        "docker\tlogin\t--password-stdin\tregistry\t-u\tnobody:nogroup",
        "psql\t--no-password\tdatabase\t--key=column",
        "sh\t-c\tprog --token \"$TOKEN\" --password=${PW}; SECRET=$(cat file)",
        "prog\tadd a --token argument, and fix the password: handling",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_TEXTS found = find(cases[i]);
        cr_expect_eq(found.count, 0, "%s", cases[i]);
    }
}

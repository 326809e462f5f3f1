#include "helper/mask/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "helper/base/buf.h"
#include "helper/base/memory.h"

#define SHORTEST_GUESS 8
#define LONGEST_NUMBER 20
#define SHORTEST_RANDOM_WORD 12
#define TRIGRAM(a, b, c) ((a) << 16 | (b) << 8 | (c))

/* An underscore stands for the edge of a word. */
static const char *const anywhere[] = {
    "token_",        "secret",
    "password",      "passwd",
    "passphrase",    "credential",
    "_creds_",       "apikey",
    "api_key",       "accesskey",
    "access_key",    "privatekey",
    "private_key",   "_cookie_",
    "_bearer_",      "_jwt_",
    "_webhook_",     "_dsn_",
    "_auth_config",  "_auth_header",
    "authorization", "connection_string",
};
static const char *const last_words[] = {"_key_", "_keys_", "_pass_", "_pw_", "_auth_", "_pat_"};
static const char *const locations[] = {"_file_", "_path_", "_dir_", "_directory_"};

static const char *const descriptions[] = {
    "_url_",      "_uri_",      "_endpoint_",  "_host_",    "_name_",       "_names_",   "_type_",
    "_source_",   "_helper_",   "_provider_",  "_backend_", "_store_",      "_region_",  "_arn_",
    "_user_",     "_username_", "_mode_",      "_method_",  "_policy_",     "_scope_",   "_scopes_",
    "_audience_", "_issuer_",   "_algorithm_", "_expiry_",  "_expiration_", "_expires_", "_at_",
    "_ttl_",      "_timeout_",  "_prompt_",    "_command_", "_version_",    "_domain_",  "_prefix_",
    "_format_",   "_location_", "_filename_",
};
static const char *const any_keys[] = {"_key_", "_keys_"};
static const char *const secret_keys[] = {
    "_signing_key_", "_encryption_key_", "_master_key_", "_license_key_",
    "_ssh_key_",     "_deploy_key_",     "_auth_key_",   "_app_key_",
    "_account_key_", "_admin_key_",      "_client_key_", "_hmac_key_",
};
static const char *const open_keys[] = {
    "_cache_",  "_sort_",    "_partition_",   "_primary_",     "_foreign_",
    "_public_", "_pub_",     "_publishable_", "_idempotency_", "_project_",
    "_object_", "_routing_", "_restore_",     "_gpg_",         "_lock_",
};

/* Every run asks about every variable, so most names are ruled out in one pass. Each word that says
 * secret has one of these in it. */
static bool may_say_secret(const char *name)
{
    unsigned last = 0;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        last = (last << 8 | *at | 0x20) & 0xFFFFFF;
        switch (last) {
        case TRIGRAM('t', 'o', 'k'):
        case TRIGRAM('s', 'e', 'c'):
        case TRIGRAM('p', 'a', 's'):
        case TRIGRAM('c', 'r', 'e'):
        case TRIGRAM('k', 'e', 'y'):
        case TRIGRAM('c', 'o', 'o'):
        case TRIGRAM('b', 'e', 'a'):
        case TRIGRAM('j', 'w', 't'):
        case TRIGRAM('w', 'e', 'b'):
        case TRIGRAM('d', 's', 'n'):
        case TRIGRAM('a', 'u', 't'):
        case TRIGRAM('n', 'n', 'e'):
        case TRIGRAM('p', 'a', 't'):
            return true;
        default:
            if ((last & 0xFFFF) == TRIGRAM(0, 'p', 'w'))
                return true;
        }
    }
    return false;
}

/* "apiKey2" becomes "_api_key_". */
static void split_words(const char *name, struct buf *words)
{
    buf_add_byte(words, '_');
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool ends_word = !isalpha(at[1]) || (islower(*at) && isupper(at[1]));
        if (isalpha(*at))
            buf_add_byte(words, (char)tolower(*at));
        if (isalpha(*at) && ends_word)
            buf_add_byte(words, '_');
    }
}

static bool ends_with_any(const struct buf *words, const char *const *endings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(endings[i]);
        if (words->length >= length && !strcmp(words->data + words->length - length, endings[i]))
            return true;
    }
    return false;
}

static bool has_any(const struct buf *words, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(words->data, parts[i]))
            return true;
    return false;
}

static bool describes(const struct buf *words)
{
    /* Whoever has a webhook's address can use it. */
    return ends_with_any(words, locations, COUNT_OF(locations)) ||
           (ends_with_any(words, descriptions, COUNT_OF(descriptions)) &&
            !strstr(words->data, "_webhook_ur"));
}

enum secrecy {
    NOT_SECRET,
    BESIDE_A_SECRET,  /* TOKEN_URL, CACHE_KEY */
    SECRET_IF_RANDOM, /* OPENAI_KEY, MENU_KEY */
    SECRET,
};

static enum secrecy secrecy_of(const char *name)
{
    if (!may_say_secret(name))
        return NOT_SECRET;
    AUTO_BUF words = {0};
    split_words(name, &words);
    if (ends_with_any(&words, locations, COUNT_OF(locations)))
        return NOT_SECRET;
    /* MYSQL_PWD is a password, and PWD is a directory. */
    if (has_any(&words, anywhere, COUNT_OF(anywhere)) || strstr(words.data + 1, "_pwd_"))
        return describes(&words) ? BESIDE_A_SECRET : SECRET;
    if (!ends_with_any(&words, last_words, COUNT_OF(last_words)))
        return NOT_SECRET;
    if (!ends_with_any(&words, any_keys, COUNT_OF(any_keys)) ||
        ends_with_any(&words, secret_keys, COUNT_OF(secret_keys)))
        return SECRET;
    return has_any(&words, open_keys, COUNT_OF(open_keys)) ? BESIDE_A_SECRET : SECRET_IF_RANDOM;
}

bool name_says_secret(const char *name)
{
    return secrecy_of(name) != NOT_SECRET;
}

bool name_says_credential(const char *name)
{
    return secrecy_of(name) == SECRET;
}

bool name_describes_secret(const char *name)
{
    AUTO_BUF words = {0};
    split_words(name, &words);
    return describes(&words);
}

bool name_matches(const char *name, const struct texts *globs)
{
    for (size_t i = 0; globs && i < globs->count; i++)
        if (fnmatch(globs->items[i], name, 0) == 0)
            return true;
    return false;
}

/* base64 can begin with a slash too, but is full of capitals. */
static bool is_path(const char *value)
{
    static const char *const starts[] = {"./",    "../",   "~/",    "/home/", "/tmp/",
                                         "/run/", "/var/", "/etc/", "/root/", "/dev/"};
    static const char *const extensions[] = {".json", ".pem", ".key", ".txt",
                                             ".yaml", ".yml", ".env", ".p12"};
    if (strpbrk(value, "\n=@") || strstr(value, "://"))
        return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_after(value, starts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (text_equal(strrchr(value, '.'), extensions[i]))
            return true;
    if (value[0] != '/' || !strchr(value + 1, '/') || strchr(value, '+'))
        return false;
    size_t capitals = 0;
    for (const char *at = value; *at; at++)
        capitals += *at >= 'A' && *at <= 'Z';
    return capitals * 6 < strlen(value);
}

bool value_is_plain(const char *value)
{
    static const char *const switches[] = {
        "true", "false",   "yes",      "no",       "on",       "off",      "null",
        "none", "enabled", "disabled", "required", "optional", "undefined"};
    const char *digits = value + (value[0] == '-');
    size_t length = strspn(digits, "0123456789.");
    if (!digits[length] && length <= LONGEST_NUMBER)
        return true;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (strcasecmp(value, switches[i]) == 0)
            return true;
    return is_path(value);
}

bool value_looks_random(const char *value)
{
    size_t length = 0;
    size_t changes = 0;
    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        if (*at == ' ' || *at == '.' || *at == ':') {
            length = changes = 0;
            continue;
        }
        if (length++ > 0 && isalnum(at[-1]) && isalnum(*at))
            changes += !isdigit(at[-1]) != !isdigit(*at) || (islower(at[-1]) && isupper(*at));
        if (length >= SHORTEST_RANDOM_WORD && changes >= 4)
            return true;
    }
    return false;
}

/* The defaults of test services hide nothing, and are words in ordinary output. */
static bool is_stock_password(const char *value)
{
    static const char *const words[] = {"password", "postgres",   "postgresql", "changeme",
                                        "rabbitmq", "minioadmin", "keycloak",   "localstack"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

/* In postgres://postgres:postgres@host the password is a word that must stay readable. */
static void guess_from_url(struct texts *found, const char *value)
{
    const char *scheme_end = strstr(value, "://");
    if (!scheme_end)
        return;
    const char *user = scheme_end + 3;
    const char *end = memrchr(user, '@', strcspn(user, "/ \n"));
    const char *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
    if (!colon)
        return;
    size_t length = (size_t)(end - colon - 1);
    if (length >= SHORTEST_GUESS && !memmem(value, (size_t)(colon - value), colon + 1, length))
        texts_adopt(found, text_copy_bytes(colon + 1, length));
}

void guess_from_value(struct texts *found, const char *value)
{
    static const char *const schemes[] = {"bearer ", "basic ", "token "};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(value, schemes[i], strlen(schemes[i])) == 0)
            value += strlen(schemes[i]);
    if (strlen(value) < SHORTEST_GUESS || value_is_plain(value) || is_stock_password(value))
        return;
    texts_add(found, value);
    guess_from_url(found, value);
}

void guess_from_pair(struct texts *found, const char *name, const char *value)
{
    enum secrecy secrecy = secrecy_of(name);
    if (secrecy == SECRET || (secrecy == SECRET_IF_RANDOM && value_looks_random(value)))
        guess_from_value(found, value);
    else
        guess_from_url(found, value);
}

void guess_from_settings(struct texts *found, char *const *settings, const struct texts *exempt)
{
    AUTO_BUF name = {0};
    for (; settings && *settings; settings++) {
        const char *equals = strchr(*settings, '=');
        if (!equals || strnlen(equals + 1, SHORTEST_GUESS) < SHORTEST_GUESS)
            continue;
        buf_resize(&name, 0);
        buf_add(&name, *settings, (size_t)(equals - *settings));
        if (!name_matches(buf_text(&name), exempt))
            guess_from_pair(found, buf_text(&name), equals + 1);
    }
}

void secrets_add_guesses(struct secrets *secrets, const struct texts *values)
{
    for (size_t i = 0; i < values->count; i++)
        secrets_add_guess(secrets, values->items[i], strlen(values->items[i]));
}

void secrets_guess_from_environment(struct secrets *secrets, const struct texts *environment,
                                    const struct texts *exempt)
{
    AUTO_TEXTS found = {0};
    guess_from_settings(&found, environment ? environment->items : environ, exempt);
    secrets_add_guesses(secrets, &found);
}

#include "helper/mask/names.h"

#include <ctype.h>
#include <string.h>

#include "helper/base/buf.h"
#include "helper/base/memory.h"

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

bool name_says_secret(const char *name)
{
    AUTO_BUF words = {0};
    split_words(name, &words);
    if (ends_with_any(&words, locations, COUNT_OF(locations)))
        return false;
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        if (strstr(words.data, anywhere[i]))
            return true;
    /* MYSQL_PWD is a password, and PWD is a directory. */
    return ends_with_any(&words, last_words, COUNT_OF(last_words)) ||
           strstr(words.data + 1, "_pwd_");
}

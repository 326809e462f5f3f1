#include "bridge/docker/ssh_address.h"

#include <string.h>

#include "helper/base/memory.h"
#include "helper/base/texts.h"
#include "helper/base/utf8.h"

#define NAME_BYTES ASCII_ALPHANUMERIC "._-"

void ssh_address_free(struct ssh_address *address)
{
    free(address->user);
    free(address->host);
    free(address->port);
    free(address->socket);
    *address = (struct ssh_address){0};
}

/* Steps past a run of `bytes`, and returns a copy of it; NULL if there is none. */
static char *take(const char **text, const char *bytes)
{
    size_t length = **text == '-' ? 0 : strspn(*text, bytes);
    *text += length;
    return length ? text_copy_bytes(*text - length, length) : NULL;
}

static bool skip(const char **text, char byte)
{
    bool found = **text == byte;
    *text += found;
    return found;
}

/* A user's name may have an @ of its own. */
static bool take_user(struct ssh_address *address, const char **text)
{
    const char *end = memrchr(*text, '@', strcspn(*text, "/"));
    if (!end)
        return true;
    AUTO_FREE char *user = text_copy_bytes(*text, (size_t)(end - *text));
    const char *rest = user;
    address->user = take(&rest, NAME_BYTES "@+");
    *text = end + 1;
    return address->user && !*rest;
}

static bool take_host(struct ssh_address *address, const char **text)
{
    bool bracketed = skip(text, '[');
    address->host = take(text, bracketed ? "abcdefABCDEF" ASCII_DIGITS ":." : NAME_BYTES);
    return address->host && (!bracketed || skip(text, ']'));
}

static bool take_port(struct ssh_address *address, const char **text)
{
    if (!skip(text, ':') || !(address->port = take(text, ASCII_DIGITS)))
        return true;
    long port = strtol(address->port, NULL, 10);
    return port >= 1 && port <= 65535;
}

bool ssh_address_parse(struct ssh_address *address, const char *text)
{
    const char *rest = text_after(text, "ssh://");
    if (!rest || !take_user(address, &rest) || !take_host(address, &rest) ||
        !take_port(address, &rest))
        return false;
    if (!rest[strspn(rest, "/")])
        return true;
    address->socket = text_copy(rest);
    /* In a URL these would mean something else. */
    return *rest == '/' && !strpbrk(rest, "?#%\t\r\n");
}

#include "bridge/http/trust.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "bridge/http/transfer.h"
#include "helper/base/texts.h"
#include "helper/base/utf8.h"

char *trust_tidy(const char *url)
{
    size_t length = strlen(url);
    while (length > 0 && strchr("/ \t\r\n", url[length - 1]))
        length--;
    return text_copy_bytes(url, length);
}

/* Only bytes that every parser reads alike are allowed, so that libcurl finds the same host. */
int trust_check(const char *url, struct error *error)
{
    const char *secure = text_after(url, "https://");
    const char *host = secure ? secure : text_after(url, "http://");
    if (!host)
        return error_set(error, EINVAL, "does not begin with https://");
    const char *path = host + strspn(host, ASCII_ALPHANUMERIC "-._:[]");
    if (path == host || (*path && *path != '/') ||
        path[strspn(path, ASCII_ALPHANUMERIC "-._~/%:+,=")])
        return error_set(error, EINVAL, "has more than a host, a port and a path");
    if (!secure && !url_is_local(url))
        return error_set(error, EPERM,
                         "is plain http to %.*s, which would expose the credentials (use https)",
                         (int)(path - host), host);
    return 0;
}

int trust_check_named(const char *service, const char *named, struct error *error)
{
    if (trust_check(named, error) < 0)
        return -EPERM;
    AUTO_FREE char *own = url_host(service);
    AUTO_FREE char *host = url_host(named);
    size_t extra = strlen(host) > strlen(own) ? strlen(host) - strlen(own) : 0;
    bool is_below = extra > 0 && host[extra - 1] == '.' && strcasecmp(host + extra, own) == 0 &&
                    !inet_aton(own, &(struct in_addr){0});
    if (strcasecmp(host, own) == 0 || is_below)
        return 0;
    return error_set(error, EPERM, "is at %s, not at %s or below it, so it gets no credentials",
                     host, own);
}

/* The last two labels of a host that has more than two; or NULL. */
static const char *domain_of(const char *host)
{
    const char *last = strrchr(host, '.');
    const char *before = last ? memrchr(host, '.', (size_t)(last - host)) : NULL;
    return before ? before + 1 : NULL;
}

bool trust_shares_domain(const char *service, const char *named, const char *vendor)
{
    if (!vendor || trust_check(named, NULL) < 0)
        return false;
    AUTO_FREE char *own = url_host(service);
    AUTO_FREE char *host = url_host(named);
    const char *own_domain = domain_of(own);
    const char *domain = domain_of(host);
    return own_domain && domain && strcasecmp(own_domain, domain) == 0 &&
           strncasecmp(domain, vendor, strlen(vendor)) == 0 && domain[strlen(vendor)] == '.';
}

#include "bridge/docker/endpoint.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "bridge/docker/ssh_address.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"
#include "helper/base/texts.h"
#include "helper/base/utf8.h"

#define BLANKS " \t\r\n"
#define HOST_NAME_BYTES ASCII_ALPHANUMERIC "._-"
#define IPV6_BYTES "abcdefABCDEF" ASCII_DIGITS ":."

/* The CLI fills this port in whether or not TLS is on. */
#define DEFAULT_PORT 2375

void docker_endpoint_free(struct docker_endpoint *endpoint)
{
    free(endpoint->host);
    free(endpoint->api_version);
    free(endpoint->tls.authority);
    free(endpoint->tls.certificate);
    free(endpoint->tls.key);
    *endpoint = (struct docker_endpoint){0};
}

static char *unix_host(const char *path)
{
    if (!*path)
        return text_copy(DOCKER_DEFAULT_HOST);
    AUTO_FREE char *absolute = path_absolute(path);
    return strstr(path, "://") ? NULL : text_format("unix://%s", absolute);
}

static size_t host_name_length(const char *address)
{
    if (*address != '[')
        return strspn(address, HOST_NAME_BYTES);
    size_t inside = strspn(address + 1, IPV6_BYTES);
    return inside > 0 && address[inside + 1] == ']' ? inside + 2 : 0;
}

/* NULL unless `address` is [HOST][:PORT][/PATH]. */
static char *tcp_host(const char *address)
{
    size_t name_length = host_name_length(address);
    AUTO_FREE char *name = text_copy_bytes(address, name_length);
    const char *path = address + name_length;
    long port = DEFAULT_PORT;
    if (*path == ':') {
        size_t digits = strspn(++path, ASCII_DIGITS);
        if (digits > 0)
            port = strtol(path, NULL, 10);
        path += digits;
    }
    size_t length = strlen(path);
    if (port < 1 || port > 65535 || strstr(address, "://") || (*path && *path != '/') ||
        strspn(path, HOST_NAME_BYTES "/~%") != length)
        return NULL;
    while (length > 0 && path[length - 1] == '/')
        length--;
    return text_format("tcp://%s:%ld%.*s", *name ? name : "localhost", port, (int)length, path);
}

static char *ssh_host(const char *address)
{
    AUTO_SSH_ADDRESS parts = {0};
    return ssh_address_parse(&parts, address) ? text_copy(address) : NULL;
}

static char *normal_host(const char *address)
{
    if (text_after(address, "ssh://"))
        return ssh_host(address);
    if (!*address || *address == '/' || text_after(address, "./") || text_after(address, "../"))
        return unix_host(address);
    const char *path = text_after(address, "unix://");
    const char *remote = text_after(address, "tcp://");
    return path ? unix_host(path) : tcp_host(remote ? remote : address);
}

int docker_endpoint_set_host(struct docker_endpoint *endpoint, const char *address,
                             const char *origin, struct error *error)
{
    AUTO_FREE char *text = text_trimmed(address, BLANKS);
    char *host = normal_host(text);
    if (!host)
        return error_set(error, EINVAL,
                         "cannot use Docker at '%s', from %s: that is not an engine's address "
                         "(write unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST)",
                         text, origin);
    text_replace(&endpoint->host, host);
    return 0;
}

const char *docker_endpoint_socket(const struct docker_endpoint *endpoint)
{
    return endpoint->host ? text_after(endpoint->host, "unix://") : NULL;
}

const char *docker_endpoint_path(const struct docker_endpoint *endpoint)
{
    const char *remote = text_after(endpoint->host, "tcp://");
    return remote ? remote + strcspn(remote, "/") : "";
}

bool docker_endpoint_is_ssh(const struct docker_endpoint *endpoint)
{
    return endpoint->host && text_after(endpoint->host, "ssh://");
}

bool docker_endpoint_absent(const struct docker_endpoint *endpoint)
{
    const char *path = docker_endpoint_socket(endpoint);
    struct stat status;
    return path && stat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

char *docker_endpoint_url(const struct docker_endpoint *endpoint, const char *path)
{
    const char *remote = text_after(endpoint->host, "tcp://");
    return text_format("%s://%s%s", endpoint->use_tls ? "https" : "http",
                       remote ? remote : "localhost", path);
}

static void add_option(struct buf *out, const char *option, const char *value)
{
    if (!value)
        return;
    buf_format(out, " %s ", option);
    quote_shell(out, value);
}

void docker_endpoint_command(const struct docker_endpoint *endpoint, struct buf *out)
{
    buf_add_text(out, "docker");
    if (!text_equal(endpoint->host, DOCKER_DEFAULT_HOST))
        add_option(out, "-H", endpoint->host);
    if (!endpoint->use_tls)
        return;
    buf_add_text(out, endpoint->tls.skip_verify ? " --tls" : " --tlsverify");
    add_option(out, "--tlscacert", endpoint->tls.authority);
    add_option(out, "--tlscert", endpoint->tls.certificate);
    add_option(out, "--tlskey", endpoint->tls.key);
}

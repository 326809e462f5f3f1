/* Where a Docker engine is, in terms that depend on no environment or working directory. */
#pragma once

#include "bridge/http/http.h"

#define DOCKER_DEFAULT_HOST "unix:///var/run/docker.sock"

/* Start from {0}. All the strings are owned. */
struct docker_endpoint {
    char *host;        /* unix:///PATH, tcp://HOST:PORT[/PATH] or ssh://... */
    char *api_version; /* the one that the user insists on, or NULL */
    bool use_tls;
    struct http_tls tls;
};

#define AUTO_ENDPOINT __attribute__((cleanup(docker_endpoint_free))) struct docker_endpoint

void docker_endpoint_free(struct docker_endpoint *endpoint);

/* Sets `host` from an address as DOCKER_HOST takes it. `origin` says, for the message, where that
 * came from. */
int docker_endpoint_set_host(struct docker_endpoint *endpoint, const char *address,
                             const char *origin, struct error *error);

/* The path of its unix socket, or NULL if it is on the network. */
const char *docker_endpoint_socket(const struct docker_endpoint *endpoint);

/* The /PATH of a tcp:// address, which comes before each request's own; else empty. */
const char *docker_endpoint_path(const struct docker_endpoint *endpoint);

bool docker_endpoint_is_ssh(const struct docker_endpoint *endpoint);

/* Whether it is a unix socket that does not exist. */
bool docker_endpoint_absent(const struct docker_endpoint *endpoint);

/* The URL of `path`, which begins with a slash, to be freed. */
char *docker_endpoint_url(const struct docker_endpoint *endpoint, const char *path);

/* Adds the start of a shell command for this engine: "docker", and options unless it is the
 * default one. */
void docker_endpoint_command(const struct docker_endpoint *endpoint, struct buf *out);

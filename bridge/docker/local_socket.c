#include "bridge/docker/local_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "bridge/docker/engine.h"
#include "helper/base/fd.h"
#include "helper/base/texts.h"

#define IDENTITY_TIMEOUT (8 * SECOND)

static bool is_at(const char *path, const struct stat *file)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static char *identity_of(const struct docker_endpoint *endpoint)
{
    struct docker_engine engine = {.endpoint = endpoint};
    struct error error;
    char *identity = NULL;
    docker_allow(&engine, IDENTITY_TIMEOUT);
    if (docker_connect(&engine, &error) < 0)
        return NULL;
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_ask_identity(&calls);
    docker_perform(&engine, &calls);
    docker_identity(&engine, call, &identity, &error);
    return identity;
}

bool docker_is_socket_of(const struct docker_endpoint *endpoint, const struct stat *file)
{
    const char *path = docker_endpoint_socket(endpoint);
    struct docker_endpoint usual = {.host = (char[]){DOCKER_DEFAULT_HOST}};
    if (!path || !S_ISSOCK(file->st_mode))
        return false;
    if (is_at(path, file))
        return true;
    if (!is_at(docker_endpoint_socket(&usual), file))
        return false;
    AUTO_FREE char *ours = identity_of(endpoint);
    AUTO_FREE char *theirs = ours ? identity_of(&usual) : NULL;
    return theirs && text_equal(ours, theirs);
}

pid_t docker_server_pid(const struct docker_endpoint *endpoint)
{
    if (!docker_endpoint_socket(endpoint))
        return 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", docker_endpoint_socket(endpoint));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred server;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof server}) < 0)
        return -1;
    return server.pid;
}

bool docker_can_see(const struct docker_endpoint *endpoint, const char *path)
{
    pid_t server = docker_server_pid(endpoint);
    if (server <= 0)
        return server < 0;
    AUTO_FREE char *theirs = text_format("/proc/%d/root%s", server, path);
    AUTO_FREE char *root = text_format("/proc/%d/root", server);
    struct stat file;
    if (stat(root, &file) < 0)
        return true;
    return stat(theirs, &file) == 0 && is_at(path, &file);
}

#include "bridge/sandbox/docker/first.h"

#include "bridge/sandbox/docker/apart.h"

/* The connection is left open. The engine closes the container's stdin when it goes. */
static int attach(struct sandbox *sandbox, struct error *error)
{
    static struct docker_client client;
    static struct raw raw = {.fd = -1};
    docker_client_resume(&client, sandbox);
    AUTO_FREE char *path = text_format("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1",
                                       sandbox_get(sandbox, "id"));
    return docker_client_post(&client, path, LINK_UPGRADE, "", &raw, error);
}

int first_attach(struct sandbox *sandbox, struct error *error)
{
    return apart_run(sandbox, attach, true, error);
}

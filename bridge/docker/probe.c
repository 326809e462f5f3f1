#include "bridge/docker/probe.h"

#include "bridge/docker/discover.h"
#include "bridge/docker/engine.h"

#define PROBE_TIMEOUT (5 * SECOND)

static int ask_version(struct docker_engine *engine, struct docker_probe *probe)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = docker_calls_add(&calls, "GET", text_copy("/version"));
    docker_perform(engine, &calls);
    const char *version = json_text(json_get(call->json, "Version"));
    if (call->status != 200 || !version)
        return docker_call_failed(engine, call, &probe->problem);
    probe->version = text_copy(version);
    probe->api_version = text_copy(engine->api_version);
    return 0;
}

int docker_probe(struct docker_probe *probe)
{
    *probe = (struct docker_probe){0};
    AUTO_ENDPOINT endpoint = {0};
    int result = docker_discover(&endpoint, &probe->problem);
    probe->endpoint = text_copy(endpoint.host);
    if (result < 0)
        return result;
    probe->absent = docker_endpoint_absent(&endpoint);
    struct docker_engine engine = {.endpoint = &endpoint};
    docker_allow(&engine, PROBE_TIMEOUT);
    result = docker_connect(&engine, &probe->problem);
    return result < 0 ? result : ask_version(&engine, probe);
}

void docker_probe_free(struct docker_probe *probe)
{
    free(probe->endpoint);
    free(probe->version);
    free(probe->api_version);
    *probe = (struct docker_probe){0};
}

#include "teardown/kinds/docker/published.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "bridge/docker/logs.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/descendants.h"
#include "helper/process/listeners.h"
#include "teardown/kinds/docker/owner.h"

/* A proxy with no server behind it hangs up well within this. */
#define HANG_UP_TIMEOUT (500 * MILLISECOND)

static void add(struct published_ports *ports, int port, bool is_served)
{
    if (ports->count < MAX_PUBLISHED_PORTS)
        ports->items[ports->count++] = (struct published_port){port, is_served};
}

static void add_served(void *context, int port)
{
    add(context, port, true);
}

/* Its first process; or 0 if that is out of sight, as when the engine is in a virtual machine. */
static pid_t first_process(const struct json *container)
{
    int64_t pid = 0;
    json_integer(json_get(json_get(container, "State"), "Pid"), &pid);
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", (pid_t)pid);
    AUTO_BUF cgroups = {0};
    file_read(AT_FDCWD, path, 16384, &cgroups);
    const char *id = docker_object_id(DOCKER_CONTAINER, container);
    return strstr(buf_text(&cgroups), id) ? (pid_t)pid : 0;
}

/* The engine cannot reach a server that listens only on the container's loopback address. */
static bool listens_inside(pid_t pid, int port)
{
    AUTO_LISTENERS inside = {0};
    listeners_list_beside(pid, &inside);
    for (size_t i = 0; i < inside.count; i++) {
        const char *address = inside.items[i].address;
        if (inside.items[i].port == port && !text_after(address, "127.") &&
            !text_equal(address, "::1"))
            return true;
    }
    return false;
}

static bool keeps_connection(const char *host, int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (!host || inet_pton(AF_INET, host, &address.sin_addr) != 1 || !address.sin_addr.s_addr)
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Its outcome shows in the waits below. */
    (void)!connect(fd, (struct sockaddr *)&address, sizeof address);
    char byte;
    return fd_wait(fd, POLLOUT, clock_after(HANG_UP_TIMEOUT)) & POLLOUT &&
           (!fd_wait(fd, POLLIN, clock_after(HANG_UP_TIMEOUT)) || fd_read(fd, &byte, 1) == 1);
}

static void add_host_listeners(pid_t pid, struct published_ports *ports)
{
    AUTO_PROCESSES inside = {0};
    struct process first;
    if (process_read(pid, &first) < 0)
        return;
    processes_add(&inside, &first);
    descendants_add(&inside, NULL);
    for (size_t i = 0; i < inside.count; i++)
        listeners_of_process(inside.items[i].pid, add_served, ports);
}

static void add_container(const struct json *container, struct published_ports *ports)
{
    pid_t pid = first_process(container);
    const char *network = json_text(json_get(json_get(container, "HostConfig"), "NetworkMode"));
    if (pid && text_equal(network, "host"))
        add_host_listeners(pid, ports);
    const struct json *map = json_get(json_get(container, "NetworkSettings"), "Ports");
    for (const struct json *inner = json_first(map); inner; inner = inner->next) {
        if (!json_key(inner) || !strstr(inner->key, "/tcp"))
            continue;
        for (const struct json *outer = json_first(inner); outer; outer = outer->next) {
            const char *number = json_text(json_get(outer, "HostPort"));
            int port = number ? (int)strtol(number, NULL, 10) : 0;
            if (port > 0)
                add(ports, port,
                    pid ? listens_inside(pid, (int)strtol(inner->key, NULL, 10))
                        : keeps_connection(json_text(json_get(outer, "HostIp")), port));
        }
    }
}

/* Returns whether the run may have a container with that status. */
static bool ask_about_own(struct docker_release *release, const char *status,
                          struct docker_calls *inspections)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *list = docker_ask_list(&calls, DOCKER_CONTAINER, "status", status);
    docker_perform(&release->engine, &calls);
    const struct json *container = NULL;
    bool may_have = docker_listed(&release->engine, list, DOCKER_CONTAINER, &container, NULL) < 0;
    for (; container; container = container->next) {
        AUTO_FREE char *doubt = NULL;
        bool is_own = docker_owner(release, NULL, &(struct resources){0}, DOCKER_CONTAINER,
                                   container, &doubt) == OWNER_RUN;
        if (is_own)
            docker_ask_inspect(inspections, DOCKER_CONTAINER,
                               docker_object_id(DOCKER_CONTAINER, container));
        may_have = may_have || is_own || doubt;
    }
    return may_have;
}

/* The engine lists the newest first. */
static void add_last_log(struct docker_release *release, struct buf *log)
{
    AUTO_CALLS exited = {0};
    const struct json *container = NULL;
    ask_about_own(release, "exited", &exited);
    docker_perform(&release->engine, &exited);
    if (exited.count > 0)
        docker_inspected(&release->engine, exited.items[0], DOCKER_CONTAINER, &container, NULL);
    if (!container)
        return;
    const char *id = docker_object_id(DOCKER_CONTAINER, container);
    const char *name = docker_object_name(container);
    int64_t status = 0;
    json_integer(json_get(json_get(container, "State"), "ExitCode"), &status);
    docker_read_log(&release->engine, id, log);
    if (log->length > 0 && log->data[log->length - 1] != '\n')
        buf_add_byte(log, '\n');
    buf_format(log, "(the container %s exited with status %d)\n", name ? name : id, (int)status);
}

void docker_list_published(struct journal *journal, struct published_ports *ports, struct buf *log)
{
    struct release_context context = {.run = journal->run, .occasion = RELEASE_LIVE};
    struct docker_release release = {.context = &context,
                                     .engine.endpoint = &release.ledger.endpoint};
    struct error error;
    AUTO_CALLS inspections = {0};
    journal_read(journal);
    docker_ledger_read_journal(&release.ledger, journal);
    docker_allow(&release.engine, DOCKER_TIMEOUT);
    if (release.ledger.endpoint.host && !release.ledger.unusable &&
        !docker_endpoint_is_ssh(&release.ledger.endpoint) &&
        docker_connect(&release.engine, &error) == 0) {
        /* One that comes up again between the first two lists is in the third. */
        ports->has_no_container = !ask_about_own(&release, "running", &inspections) &&
                                  !ask_about_own(&release, "restarting", &inspections) &&
                                  !ask_about_own(&release, "running", &inspections);
        docker_perform(&release.engine, &inspections);
        if (ports->has_no_container)
            add_last_log(&release, log);
    }
    for (size_t i = 0; i < inspections.count; i++) {
        const struct json *container = NULL;
        docker_inspected(&release.engine, inspections.items[i], DOCKER_CONTAINER, &container, NULL);
        if (container)
            add_container(container, ports);
    }
    docker_ledger_free(&release.ledger);
}

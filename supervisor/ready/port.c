#include "supervisor/ready/port.h"

#include <errno.h>
#include <string.h>

#include "helper/base/units.h"

#define LAST_PORT 65535

static bool take(struct ready_check *check, const struct port_finding *finding)
{
    if (finding->owner != PORT_OURS)
        return false;
    check->pid = finding->pid;
    check->port = finding->listener.port;
    return true;
}

static void pass_with_url(struct ready_check *check, const struct port_finding *finding)
{
    if (!take(check, finding))
        return;
    const char *host = listener_host(&finding->listener);
    bool is_ipv6 = strchr(host, ':') != NULL;
    check->url =
        text_format("http://%s%s%s:%d", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", check->port);
    check->has_passed = true;
}

/* Where the helper would make it. */
static struct port_finding find_socket(const struct ready_check *check)
{
    const char *directory = check->run->options->directory;
    AUTO_FREE char *path = directory && !strchr("/@", check->value[0])
                               ? TEXT_JOIN(directory, "/", check->value)
                               : text_copy(check->value);
    if (*path != '@')
        text_replace(&path, private_path_inside(check->run->namespaces, path));
    return ports_look_at_path(check->run, path);
}

static struct port_finding find_afresh(struct ready_check *check, int port)
{
    check->ports.review_at = 0;
    if (check->kind == &ready_socket_kind)
        return find_socket(check);
    return port ? ports_look(&check->ports, check->run, port) : (struct port_finding){0};
}

bool ready_owns_port(struct ready_check *check, int port)
{
    struct port_finding finding = ports_look(&check->ports, check->run, port);
    check->awaited_port = port;
    if (take(check, &finding))
        return true;
    error_set(&check->seen, ECONNREFUSED, "nothing of the run listens on port %d", port);
    return false;
}

bool ready_find_listener_again(struct ready_check *check)
{
    struct port_finding finding = find_afresh(check, check->port);
    return take(check, &finding);
}

void ready_explain_listener(struct ready_check *check)
{
    struct port_finding finding = find_afresh(check, check->awaited_port);
    if (finding.owner == PORT_NOBODY || finding.owner == PORT_OURS)
        return;
    AUTO_FREE char *text = ports_describe(&finding);
    error_set(&check->seen, EADDRINUSE, "%s", text);
}

static int open_listen(struct ready_check *check, struct error *error)
{
    (void)error;
    error_set(&check->seen, ECONNREFUSED, "no process of the run listens on a TCP port");
    return 0;
}

static void look_for_any_port(struct ready_check *check)
{
    struct port_finding finding = ports_look_for_any(&check->ports, check->run);
    pass_with_url(check, &finding);
}

static int parse_port(const char *value, struct error *error)
{
    int64_t port;
    if (parse_number(value, 1, LAST_PORT, &port))
        return (int)port;
    return error_set(error, EINVAL,
                     "--ready 'port=%s' needs a number from 1 to %d, or the {NAME} of a "
                     "--free-port",
                     value, LAST_PORT);
}

static int validate_port(const char *value, struct error *error)
{
    return value[0] != '{' && parse_port(value, error) < 0 ? -EINVAL : 0;
}

static int open_port(struct ready_check *check, struct error *error)
{
    int port = parse_port(check->value, error);
    if (port < 0)
        return port;
    check->awaited_port = port;
    error_set(&check->seen, ECONNREFUSED, "nothing listens on port %d", port);
    return 0;
}

static void look_at_port(struct ready_check *check)
{
    struct port_finding finding = ports_look(&check->ports, check->run, check->awaited_port);
    pass_with_url(check, &finding);
}

static int open_socket(struct ready_check *check, struct error *error)
{
    (void)error;
    error_set(&check->seen, ECONNREFUSED, "nothing listens there");
    return 0;
}

static void look_at_socket(struct ready_check *check)
{
    struct port_finding finding = find_socket(check);
    check->has_passed = take(check, &finding);
}

const struct ready_kind ready_listen_kind = {
    .name = "listen",
    .open = open_listen,
    .look = look_for_any_port,
};

const struct ready_kind ready_port_kind = {
    .name = "port",
    .value_name = "N",
    .validate = validate_port,
    .open = open_port,
    .look = look_at_port,
};

const struct ready_kind ready_socket_kind = {
    .name = "socket",
    .value_name = "PATH",
    .open = open_socket,
    .look = look_at_socket,
};

/* --publish and `custody forward`: the hold listens on loopback ports, and runs the `connect` tool
 * in the sandbox for each connection. */
#pragma once

#include <poll.h>

#include "supervisor/sandbox/driver.h"

#define FORWARDING_MAX_PORTS 256
#define FORWARDING_MAX_CONNECTIONS 512

struct forwarded_port {
    int inside;
    int here;
    int listener;
};

struct forwarding {
    struct forwarded_port ports[FORWARDING_MAX_PORTS];
    size_t count;
    int handover[2];            /* on which the hold's forks send it further listeners */
    struct numbers connections; /* the process for each */
    size_t connection_limit;
};

/* The port that `text` names, or a negative errno. */
int forwarding_parse_port(const char *text, struct error *error);

/* Listens for each --publish. */
int forwarding_open(struct forwarding *forwarding, const struct driver *driver,
                    struct error *error);

/* Stops listening. Connections go on. */
void forwarding_close(struct forwarding *forwarding);

/* In a fork of the hold: has the hold forward `port`, unless it does already. Returns the port
 * here, or a negative errno. */
int forwarding_ask(struct forwarding *forwarding, const struct driver *driver, int port,
                   struct error *error);

void forwarding_describe(const struct forwarding *forwarding, struct json_writer *writer);

/* Fills in an entry for each port, in order, or none while it is full. Returns how many. */
size_t forwarding_watch(const struct forwarding *forwarding, struct pollfd *watched);

/* Takes those that were handed over. */
void forwarding_take_listeners(struct forwarding *forwarding);

/* In a process forked for it: carries the connection until it ends, or the process is killed. */
void forwarding_carry(struct driver *driver, int connection, int port, int64_t command_tag);

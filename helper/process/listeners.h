/* The sockets that listen, and the processes that have them open. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct listener {
    uint64_t inode;
    uint64_t cgroup; /* the id of the one that it was made in, or 0 if that is not known */
    uid_t user;
    pid_t holder; /* a process that has it open, or 0 if that was not looked for */
    int port;     /* 0 for a Unix socket */
    char address[INET6_ADDRSTRLEN]; /* as it is bound, such as 0.0.0.0 or ::1 */
    bool takes_ipv4;
};

/* Start from {0}. */
struct listeners {
    struct listener *items;
    size_t count;
};

#define AUTO_LISTENERS __attribute__((cleanup(listeners_free))) struct listeners

void listeners_free(struct listeners *listeners);
void listeners_add(struct listeners *listeners, const struct listener *listener);
const struct listener *listeners_find(const struct listeners *listeners, uint64_t inode);

/* Adds the TCP listeners of a network namespace: that of the netlink socket `sock_diag`, or this
 * one if it is -1. It is cheap enough to poll. */
int listeners_list(int sock_diag, struct listeners *listeners);

/* Adds those of the network namespace that a process is in. */
int listeners_list_beside(pid_t pid, struct listeners *listeners);

/* Adds the Unix socket that listens at `path`, if there is one in that network namespace. A
 * leading @ stands for an abstract name. */
int listeners_list_at(int sock_diag, const char *path, struct listeners *listeners);

/* The address to connect to: a loopback one if it is bound to all. */
const char *listener_host(const struct listener *listener);

/* Whether a client of "localhost" may reach it. */
bool listener_is_on_localhost(const struct listener *listener);

/* Adds the `inode` and `holder` of each socket that the process has open, listening or not. -EACCES
 * if its descriptors are hidden from this process. */
int listeners_list_open(pid_t pid, struct listeners *sockets);

/* Calls `visit` for each listening TCP socket that the process has open. */
void listeners_of_process(pid_t pid, void (*visit)(void *context, int port), void *context);

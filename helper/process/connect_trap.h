/* Suspending the connect() calls of a process and its descendants until another process answers
 * them, by seccomp user notification. No filter sees what goes through an io_uring, so the call
 * that sets one up is suspended too. Nothing else about those processes changes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

struct trapped_connect {
    int trap;
    uint64_t id;
    pid_t thread;
    bool is_ring; /* it is io_uring_setup(), and has no socket or path */
    int socket;   /* in the caller's table */
    char path[sizeof(struct sockaddr_un) + 1]; /* empty unless it names a unix socket's file */
};

/* Whether this process has the kernel (5.19) and the privilege to set a trap and answer it. Only
 * one such filter can be in force, so the answer is no under another. */
bool connect_trap_is_possible(void);

/* Sets the trap on this process, for good. Returns its descriptor, which hangs up once no process
 * is left under it. While that is closed, their connect() fails. */
int connect_trap_set(void);

/* Takes the next call, which must then be answered with one of the two below. */
int connect_trap_next(int trap, struct trapped_connect *call);
void connect_trap_pass(const struct trapped_connect *call);
void connect_trap_answer(const struct trapped_connect *call, int result);

/* Opens `path` as the caller finds it, with O_PATH, if the caller has the right to connect to it.
 * This changes the groups of this process, so it is for a child that is about to exit. */
int connect_trap_open_target(const struct trapped_connect *call);

/* Connects the caller's socket to `path`. */
int connect_trap_connect(const struct trapped_connect *call, const char *path);

/* The namespaces of --private. A short-lived child makes them, and custody holds them by
 * descriptors while it stays outside. They end with the last of those and of their processes. */
#pragma once

#include "helper/process/private_mounts.h"

enum private_part {
    PRIVATE_NET = 1 << 0,
    PRIVATE_IPC = 1 << 1,
    PRIVATE_TMP = 1 << 2,
    PRIVATE_MOUNTS = 1 << 3,
};

#define PRIVATE_PART_COUNT 4
#define PRIVATE_ALL ((1 << PRIVATE_PART_COUNT) - 1)

/* By the number of the part's bit. */
extern const char *const private_part_names[PRIVATE_PART_COUNT];

/* The namespaces come first, in the order in which they are entered. */
enum private_fd {
    PRIVATE_FD_USER,
    PRIVATE_FD_NET,
    PRIVATE_FD_IPC,
    PRIVATE_FD_MOUNT,
    PRIVATE_FD_ROOT,
    PRIVATE_FD_DIRECTORY,
    PRIVATE_FD_SOCK_DIAG, /* a netlink socket that lists the sockets inside */
    PRIVATE_FD_COUNT,
};

/* A function that takes one also takes NULL, which stands for custody's own namespaces. */
struct private_namespaces {
    int parts;
    int fds[PRIVATE_FD_COUNT]; /* -1 for what the parts do not need */
};

/* Returns the parts that lists such as "net,tmp" name. */
int private_parse(const struct texts *lists, struct error *error);

/* Returns NULL on failure. Their processes start in the folder `directory`, which is a descriptor
 * or AT_FDCWD. */
struct private_namespaces *private_create(int parts, const struct shown_paths *paths, int directory,
                                          struct error *error);

/* Closes the descriptors, and sets the pointer to NULL. */
#define AUTO_PRIVATE __attribute__((cleanup(private_close))) struct private_namespaces
void private_close(struct private_namespaces **namespaces);

/* Whether private_create() would work. A success is remembered. */
int private_probe(int parts, struct error *error);

/* Moves this process, which must have one thread, into them for good. */
int private_enter(const struct private_namespaces *namespaces, struct error *error);

/* After that: gives up the capabilities that came with a user namespace, except the one that
 * PRIVATE_MOUNTS needs to be of use. */
int private_drop_capabilities(const struct private_namespaces *namespaces, struct error *error);

/* Returns a Unix socket of that type that belongs to their network. */
int private_unix_socket(const struct private_namespaces *namespaces, int type, struct error *error);

/* A path by which this process reaches what they have at `path`, to be freed. */
char *private_path_inside(const struct private_namespaces *namespaces, const char *path);

/* What a person can do where private_create() is not permitted. */
const char *private_remedy(void);

/* The descriptor, or -1. */
int private_fd(const struct private_namespaces *namespaces, enum private_fd which);

#include "helper/process/listeners.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/memory.h"
#include "helper/base/socket.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define MAX_LISTENERS 65536
#define ATTRIBUTE_CGROUP_ID 21 /* INET_DIAG_CGROUP_ID, which older headers lack */
#define KERNEL_MINOR_BITS 20

/* Columns of /proc/net/tcp, counted from 0. */
enum {
    COLUMN_ADDRESS = 1,
    COLUMN_STATE = 3,
    COLUMN_USER = 7,
    COLUMN_INODE = 9,
};

void listeners_free(struct listeners *listeners)
{
    free(listeners->items);
    *listeners = (struct listeners){0};
}

const struct listener *listeners_find(const struct listeners *listeners, uint64_t inode)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].inode == inode)
            return &listeners->items[i];
    return NULL;
}

void listeners_add(struct listeners *listeners, const struct listener *listener)
{
    if (listeners->count == MAX_LISTENERS)
        return;
    listeners->items = memory_grow(listeners->items, listeners->count, sizeof *listener);
    listeners->items[listeners->count++] = *listener;
}

static void set_address(struct listener *listener, int family, const uint32_t words[4])
{
    bool is_mapped = family == AF_INET6 && !words[0] && !words[1] && words[2] == htonl(0xFFFF);
    listener->takes_ipv4 = family == AF_INET || is_mapped;
    inet_ntop(listener->takes_ipv4 ? AF_INET : AF_INET6, is_mapped ? &words[3] : words,
              listener->address, sizeof listener->address);
}

static void add_row(struct listeners *listeners, int family, char *const *columns)
{
    const char *address = columns[COLUMN_ADDRESS];
    size_t digits = strcspn(address, ":");
    if (!address[digits])
        return;
    uint32_t words[4] = {0};
    for (size_t i = 0; i < COUNT_OF(words) && i < digits / 8; i++) {
        AUTO_FREE char *word = text_copy_bytes(address + i * 8, 8);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    struct listener listener = {.inode = strtoull(columns[COLUMN_INODE], NULL, 10),
                                .user = (uid_t)strtoul(columns[COLUMN_USER], NULL, 10),
                                .port = (int)strtol(address + digits + 1, NULL, 16)};
    set_address(&listener, family, words);
    listeners_add(listeners, &listener);
}

/* The kernel lists the listening sockets first, so the rest of a long table is never read. */
static int read_table(pid_t pid, int family, struct listeners *listeners)
{
    AUTO_FREE char *path = text_format("/proc/%d/net/tcp%s", pid, family == AF_INET ? "" : "6");
    FILE *table = fopen(path, "re");
    if (!table)
        return -errno;
    char row[256];
    for (int i = 0; fgets(row, sizeof row, table); i++) {
        AUTO_TEXTS columns = {0};
        texts_split(&columns, row, " ");
        if (i == 0 || columns.count <= COLUMN_INODE)
            continue;
        if (strtol(columns.items[COLUMN_STATE], NULL, 16) != TCP_LISTEN)
            break;
        add_row(listeners, family, columns.items);
    }
    fclose(table);
    return 0;
}

int listeners_list_beside(pid_t pid, struct listeners *listeners)
{
    int result = read_table(pid, AF_INET, listeners);
    read_table(pid, AF_INET6, listeners);
    return result;
}

/* Copies up to `size` bytes of the attribute of that type, from those that follow a reply's `fixed`
 * bytes. */
static bool read_attribute(const struct nlmsghdr *reply, size_t fixed, int type, void *value,
                           size_t size)
{
    for (size_t at = NLMSG_SPACE(fixed); at + sizeof(struct rtattr) <= reply->nlmsg_len;) {
        struct rtattr attribute;
        memcpy(&attribute, (const char *)reply + at, sizeof attribute);
        if (attribute.rta_len < sizeof attribute || at + attribute.rta_len > reply->nlmsg_len)
            break;
        size_t length = attribute.rta_len - sizeof attribute;
        if (attribute.rta_type == type) {
            memcpy(value, (const char *)reply + at + sizeof attribute,
                   length < size ? length : size);
            return true;
        }
        at += RTA_ALIGN(attribute.rta_len);
    }
    return false;
}

/* Asks sock_diag for a list. The kernel writes each part of it during the read, so none waits. */
static int dump(int sock_diag, uint16_t type, const void *query, size_t size,
                void (*visit)(struct nlmsghdr *, void *context), void *context)
{
    AUTO_CLOSE int fd = sock_diag >= 0
                            ? fd_copy(sock_diag)
                            : socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    _Alignas(struct nlmsghdr) char bytes[8192];
    struct nlmsghdr header = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(size),
                              .nlmsg_type = type,
                              .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, query, size);
    if (fd < 0 || send(fd, bytes, header.nlmsg_len, 0) < 0)
        return -errno;
    for (ssize_t length; (length = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        for (size_t at = 0; at + sizeof header <= (size_t)length;) {
            struct nlmsghdr *reply = (void *)(bytes + at);
            if (reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR)
                return *(const int *)NLMSG_DATA(reply);
            visit(reply, context);
            at += NLMSG_ALIGN(reply->nlmsg_len);
        }
    return -EIO;
}

static void add_tcp(struct nlmsghdr *reply, void *context)
{
    const struct inet_diag_msg *found = NLMSG_DATA(reply);
    struct listener listener = {.inode = found->idiag_inode,
                                .user = found->idiag_uid,
                                .port = ntohs(found->id.idiag_sport)};
    set_address(&listener, found->idiag_family, found->id.idiag_src);
    uint8_t only_ipv6 = 0;
    if (read_attribute(reply, sizeof *found, INET_DIAG_SKV6ONLY, &only_ipv6, sizeof only_ipv6) &&
        text_equal(listener.address, "::"))
        listener.takes_ipv4 = !only_ipv6;
    read_attribute(reply, sizeof *found, ATTRIBUTE_CGROUP_ID, &listener.cgroup,
                   sizeof listener.cgroup);
    listeners_add(context, &listener);
}

/* The older request covers IPv4 and IPv6 in one pass over the kernel's table. */
int listeners_list(int sock_diag, struct listeners *listeners)
{
    struct inet_diag_req query = {.idiag_states = 1U << TCP_LISTEN};
    int result = dump(sock_diag, TCPDIAG_GETSOCK, &query, sizeof query, add_tcp, listeners);
    return result < 0 && sock_diag < 0 ? listeners_list_beside(getpid(), listeners) : result;
}

struct path_search {
    const char *path;
    struct stat file;
    struct listeners *listeners;
};

/* On btrfs and overlayfs, stat() gives another device than the one that the kernel reports here. */
static bool is_at_path(const struct path_search *search, const char *name,
                       struct unix_diag_vfs file)
{
    dev_t device = search->file.st_dev;
    if (search->path[0] == '@')
        return !name[0] && text_equal(name + 1, search->path + 1);
    return file.udiag_vfs_ino == (uint32_t)search->file.st_ino &&
           (file.udiag_vfs_dev == (major(device) << KERNEL_MINOR_BITS | minor(device)) ||
            text_equal(basename(name), basename(search->path)));
}

static void add_if_at_path(struct nlmsghdr *reply, void *context)
{
    const struct path_search *search = context;
    const struct unix_diag_msg *found = NLMSG_DATA(reply);
    struct listener listener = {.inode = found->udiag_ino};
    struct unix_diag_vfs file = {0};
    char name[SOCKET_PATH_MAX + 2] = "";
    read_attribute(reply, sizeof *found, UNIX_DIAG_NAME, name, sizeof name - 1);
    read_attribute(reply, sizeof *found, UNIX_DIAG_VFS, &file, sizeof file);
    read_attribute(reply, sizeof *found, UNIX_DIAG_UID, &listener.user, sizeof listener.user);
    if (is_at_path(search, name, file))
        listeners_add(search->listeners, &listener);
}

int listeners_list_at(int sock_diag, const char *path, struct listeners *listeners)
{
    struct path_search search = {.path = path, .listeners = listeners};
    struct unix_diag_req query = {.sdiag_family = AF_UNIX,
                                  .udiag_states = 1U << TCP_LISTEN,
                                  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS | UDIAG_SHOW_UID};
    if (path[0] != '@' && stat(path, &search.file) < 0)
        return -errno;
    return dump(sock_diag, SOCK_DIAG_BY_FAMILY, &query, sizeof query, add_if_at_path, &search);
}

const char *listener_host(const struct listener *listener)
{
    if (!text_equal(listener->address, "0.0.0.0") && !text_equal(listener->address, "::"))
        return listener->address;
    return listener->takes_ipv4 ? "127.0.0.1" : "::1";
}

bool listener_is_on_localhost(const struct listener *listener)
{
    const char *host = listener_host(listener);
    return text_equal(host, "127.0.0.1") || text_equal(host, "::1");
}

struct socket_walk {
    pid_t pid;
    int descriptors;
    int failure;
    struct listeners *sockets;
};

static void add_socket(int fd, void *context)
{
    struct socket_walk *walk = context;
    char target[64] = "";
    if (readlinkat(walk->descriptors, number_text(fd).text, target, sizeof target - 1) < 0 &&
        errno == EACCES)
        walk->failure = -EACCES;
    const char *inode = text_after(target, "socket:[");
    if (inode)
        listeners_add(walk->sockets,
                      &(struct listener){.inode = strtoull(inode, NULL, 10), .holder = walk->pid});
}

int listeners_list_open(pid_t pid, struct listeners *sockets)
{
    AUTO_FREE char *path = text_format("/proc/%d/fd", pid);
    AUTO_CLOSE int descriptors = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptors < 0)
        return -errno;
    struct socket_walk walk = {.pid = pid, .descriptors = descriptors, .sockets = sockets};
    fd_each_number(descriptors, add_socket, &walk);
    return walk.failure;
}

void listeners_of_process(pid_t pid, void (*visit)(void *context, int port), void *context)
{
    AUTO_LISTENERS sockets = {0};
    AUTO_LISTENERS all = {0};
    listeners_list_open(pid, &sockets);
    if (sockets.count > 0)
        listeners_list_beside(pid, &all);
    for (size_t i = 0; i < all.count; i++)
        if (listeners_find(&sockets, all.items[i].inode))
            visit(context, all.items[i].port);
}

#include "bridge/docker/peers.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "helper/base/fd.h"

#define KERNEL_MINOR_BITS 20

static bool same_last_part(const char *path, const char *name, size_t length)
{
    const char *last = strrchr(path, '/');
    length = strnlen(name, length);
    return last && length >= strlen(last) &&
           memcmp(name + length - strlen(last), last, strlen(last)) == 0;
}

/* The server's end of a connection has the listener's address. On an overlay or on btrfs, stat()
 * gives another device than the kernel does here, so the name may stand in for the device. */
static bool read_peer(struct nlmsghdr *message, const char *path, const struct stat *file,
                      struct peer *peer)
{
    struct unix_diag_vfs vfs = {0};
    *peer = (struct peer){.server = ((struct unix_diag_msg *)NLMSG_DATA(message))->udiag_ino};
    bool same_name = false;
    size_t start = NLMSG_SPACE(sizeof(struct unix_diag_msg));
    int left = (int)message->nlmsg_len - (int)start;
    for (struct rtattr *item = (void *)((char *)message + start); RTA_OK(item, left);
         item = RTA_NEXT(item, left)) {
        size_t length = RTA_PAYLOAD(item);
        if (item->rta_type == UNIX_DIAG_VFS && length >= sizeof vfs)
            memcpy(&vfs, RTA_DATA(item), sizeof vfs);
        else if (item->rta_type == UNIX_DIAG_PEER && length >= sizeof peer->client)
            memcpy(&peer->client, RTA_DATA(item), sizeof peer->client);
        else if (item->rta_type == UNIX_DIAG_NAME)
            same_name = same_last_part(path, RTA_DATA(item), length);
    }
    bool same_device =
        vfs.udiag_vfs_dev == (major(file->st_dev) << KERNEL_MINOR_BITS | minor(file->st_dev));
    return vfs.udiag_vfs_ino == (uint32_t)file->st_ino && (same_device || same_name);
}

int peers_each(const char *path, void (*visit)(struct peer peer, void *context), void *context)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = AF_UNIX,
         .udiag_states = 1 << TCP_ESTABLISHED,
         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS | UDIAG_SHOW_PEER},
    };
    struct stat file;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0 || stat(path, &file) < 0 || send(fd, &request, sizeof request, 0) < 0)
        return -errno;
    for (;;) {
        _Alignas(struct nlmsghdr) char reply[32768];
        ssize_t left = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
        if (left <= 0)
            return -EIO;
        for (struct nlmsghdr *message = (void *)reply; NLMSG_OK(message, left);
             message = NLMSG_NEXT(message, left)) {
            if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return message->nlmsg_type == NLMSG_DONE ? 0 : -EIO;
            struct peer peer;
            if (read_peer(message, path, &file, &peer))
                visit(peer, context);
        }
    }
}

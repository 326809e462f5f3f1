#include "helper/base/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define STREAMS 3

static bool address_of(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return snprintf(address->sun_path, sizeof address->sun_path, "%s", path) <= SOCKET_PATH_MAX;
}

int socket_listen(const char *path, struct error *error)
{
    struct sockaddr_un address;
    if (!address_of(path, &address))
        return error_set(error, ENAMETOOLONG, "%s is too long for a socket's name", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(path, 0600) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_from_errno(error, "cannot listen at %s", path);
    return fd_take(&fd);
}

int socket_connect(const char *path)
{
    struct sockaddr_un address;
    if (!address_of(path, &address))
        return -ENAMETOOLONG;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return fd_take(&fd);
}

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(SOCKET_MAX_FDS * sizeof(int))];
};

static struct msghdr message_of(struct iovec *data, union rights *rights, size_t count)
{
    memset(rights, 0, sizeof *rights);
    return (struct msghdr){.msg_iov = data,
                           .msg_iovlen = 1,
                           .msg_control = rights,
                           .msg_controllen = CMSG_SPACE(count * sizeof(int))};
}

int socket_send_fds(int fd, void *bytes, size_t length, const int *fds, size_t count)
{
    union rights rights;
    struct iovec data = {bytes, length};
    struct msghdr message = message_of(&data, &rights, count);
    rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *fds),
                                     .cmsg_level = SOL_SOCKET,
                                     .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), fds, count * sizeof *fds);
    return sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int socket_receive_fds(int fd, void *bytes, size_t length, int *fds, size_t count)
{
    union rights rights;
    struct iovec data = {bytes, length};
    struct msghdr message = message_of(&data, &rights, count);
    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) != (ssize_t)length ||
        rights.header.cmsg_len != CMSG_LEN(count * sizeof *fds))
        return -ENODATA;
    memcpy(fds, CMSG_DATA(&rights.header), count * sizeof *fds);
    return 0;
}

int socket_send_with_streams(int fd, const struct buf *text)
{
    const int streams[STREAMS] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    int result = socket_send_fds(fd, text->data, 1, streams, STREAMS);
    return result < 0 ? result : fd_write_all(fd, text->data + 1, text->length - 1);
}

int socket_receive_streams(int fd, struct buf *text)
{
    int streams[STREAMS];
    if (socket_receive_fds(fd, buf_reserve(text, 1), 1, streams, STREAMS) < 0)
        return -ENODATA;
    buf_resize(text, text->length + 1);
    for (int target = 0; target < STREAMS; target++) {
        if (dup2(streams[target], target) < 0)
            return -errno;
        close(streams[target]);
    }
    return 0;
}

int socket_read_line(int fd, size_t limit, usec_t deadline, struct buf *line)
{
    enum {
        CHUNK = 16384
    };
    while (line->length <= limit) {
        if (!fd_wait(fd, POLLIN, deadline))
            return -ETIMEDOUT;
        char *room = buf_reserve(line, CHUNK);
        ssize_t count = recv(fd, room, CHUNK, MSG_PEEK);
        const char *newline = count > 0 ? memchr(room, '\n', (size_t)count) : NULL;
        count = count > 0 ? recv(fd, room, (size_t)(newline ? newline - room + 1 : count), 0) : 0;
        if (count <= 0)
            return -ENODATA;
        buf_resize(line, line->length + (size_t)count);
        if (newline)
            return 0;
    }
    return -EFBIG;
}

#include "supervisor/ready/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/random.h"
#include "helper/base/units.h"

#define MESSAGE_LIMIT 4096
#define STATUS_LIMIT 400
#define PROC_STATUS_LIMIT (1024 * 1024)

/* The socket has an abstract name: there is no file to remove, and any --user can reach it. It is
 * read until the run ends, since a server that goes on sending would block on a full one. */
struct notify_check {
    int fd;
    char *name; /* with "@" for its first byte */
    struct tail *status;
    int64_t failure; /* from ERRNO= */
    pid_t stranger;
};

static int open_check(struct ready_check *check, struct error *error)
{
    struct notify_check *notify = check->state = memory_new(sizeof *notify);
    AUTO_FREE char *random = random_hex(16);
    notify->name = TEXT_JOIN("@custody-notify-", random);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(notify->name);
    memcpy(address.sun_path + 1, notify->name + 1, length - 1);
    notify->fd = private_unix_socket(check->run->namespaces,
                                     SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, error);
    if (notify->fd < 0)
        return error_set(error, error->code, "--ready notify: %s", error->text);
    if (setsockopt(notify->fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(notify->fd, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        return error_from_errno(error, "--ready notify: cannot make a socket");
    return 0;
}

static void add_environment(const struct ready_check *check, struct texts *environment)
{
    const struct notify_check *notify = check->state;
    environment_set(environment, "NOTIFY_SOCKET", notify->name);
}

static void describe(struct ready_check *check)
{
    const struct notify_check *notify = check->state;
    AUTO_BUF text = {0};
    buf_add_text(&text, "the server has not sent READY=1");
    if (notify->status) {
        buf_add_text(&text, "; it sent STATUS=");
        tail_render(notify->status, check->run->secrets, &text);
    }
    if (notify->failure)
        buf_format(&text, "; it sent ERRNO=%d (%s)", (int)notify->failure,
                   strerror((int)notify->failure));
    if (notify->stranger)
        buf_format(&text, "; a message from pid %d, which is outside the run, was ignored",
                   notify->stranger);
    error_set(&check->seen, EAGAIN, "%s", text.data);
}

static void look(struct ready_check *check)
{
    describe(check);
    check->due = NEVER;
}

/* A sender that has exited and been reaped has left only its user to go by. */
static bool is_of_run(const struct run *run, const struct ucred *sender)
{
    pid_t keeper = getpid();
    struct process process = {.parent = sender->pid};
    int result = 0;
    while (result == 0 && process.parent > 0 && process.parent != keeper)
        result = process_read(process.parent, &process);
    if (result == 0)
        return process.parent == keeper;
    return sender->uid == geteuid() ||
           (run->privileges.changes_user && sender->uid == run->privileges.user);
}

/* The pid by which a process knows itself, in its own PID namespace; or 0. */
static int64_t own_pid_of(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", pid);
    AUTO_BUF status = {0};
    file_read(AT_FDCWD, path, PROC_STATUS_LIMIT, &status);
    const char *line = strstr(buf_text(&status), "\nNSpid:\t");
    if (!line)
        return pid;
    const char *last = memrchr(line, '\t', 1 + strcspn(line + 1, "\n"));
    return strtol(last, NULL, 10);
}

static void take_main_pid(struct ready_check *check, const char *text)
{
    int64_t named;
    AUTO_PROCESSES all = {0};
    if (!parse_number(text, 1, INT32_MAX, &named) || tree_list(&check->run->tree, &all) < 0)
        return;
    for (size_t i = 0; i < all.count; i++) {
        if (own_pid_of(all.items[i].pid) == named) {
            check->pid = all.items[i].pid;
            return;
        }
    }
}

static void take_line(struct ready_check *check, const char *line)
{
    struct notify_check *notify = check->state;
    const char *value;
    if (text_equal(line, "READY=1")) {
        check->has_passed = true;
    } else if ((value = text_after(line, "MAINPID="))) {
        take_main_pid(check, value);
    } else if ((value = text_after(line, "ERRNO="))) {
        parse_number(value, 0, INT32_MAX, &notify->failure);
    } else if ((value = text_after(line, "STATUS="))) {
        tail_free(notify->status);
        notify->status = tail_new(STATUS_LIMIT);
        tail_feed(notify->status, value, strlen(value));
    }
}

static void take_message(struct ready_check *check, const struct ucred *sender, const char *text)
{
    struct notify_check *notify = check->state;
    AUTO_TEXTS lines = {0};
    if (is_of_run(check->run, sender))
        texts_split(&lines, text, "\n");
    else
        notify->stranger = sender->pid;
    for (size_t i = 0; i < lines.count; i++)
        take_line(check, lines.items[i]);
    describe(check);
}

/* There is room for the credentials alone, so the kernel closes any descriptor that was sent. That
 * is the answer that a BARRIER=1 waits for. */
static void on_message(void *context, int events)
{
    (void)events;
    struct ready_check *check = context;
    const struct notify_check *notify = check->state;
    char text[MESSAGE_LIMIT + 1] = {0};
    struct ucred sender;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof sender)];
    } control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){text, MESSAGE_LIMIT},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(notify->fd, &message, MSG_CMSG_CLOEXEC) < 0 || check->has_passed ||
        (message.msg_flags & MSG_TRUNC) || control.header.cmsg_type != SCM_CREDENTIALS)
        return;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
    take_message(check, &sender, text);
}

static void watch(struct ready_check *check, struct loop *loop)
{
    const struct notify_check *notify = check->state;
    loop_watch(loop, notify->fd, POLLIN, on_message, check);
}

static void close_check(struct ready_check *check)
{
    struct notify_check *notify = check->state;
    fd_close(&notify->fd);
    tail_free(notify->status);
    free(notify->name);
    free(notify);
}

const struct ready_kind ready_notify_kind = {
    .name = "notify",
    .open = open_check,
    .add_environment = add_environment,
    .watch = watch,
    .look = look,
    .close = close_check,
};

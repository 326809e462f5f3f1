#include "helper/process/private.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/socket.h"
#include "helper/process/child_call.h"
#include "helper/process/namespace.h"

#define CHILD_TIMEOUT (30 * SECOND)
#define EXIT_TIMEOUT (5 * SECOND)

#define NEED_MOUNT_NAMESPACE (PRIVATE_IPC | PRIVATE_TMP | PRIVATE_MOUNTS)

const char *const private_part_names[] = {"net", "ipc", "tmp", "mounts"};

static int part_named(const char *name)
{
    static const struct {
        const char *name;
        int parts;
    } others[] = {{"network", PRIVATE_NET},
                  {"mount", PRIVATE_MOUNTS},
                  {"mnt", PRIVATE_MOUNTS},
                  {"all", PRIVATE_ALL}};
    for (size_t i = 0; i < PRIVATE_PART_COUNT; i++)
        if (strcasecmp(name, private_part_names[i]) == 0)
            return 1 << i;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcasecmp(name, others[i].name) == 0)
            return others[i].parts;
    return 0;
}

int private_parse(const struct texts *lists, struct error *error)
{
    int parts = 0;
    for (size_t i = 0; i < lists->count; i++) {
        AUTO_TEXTS names = {0};
        texts_split(&names, lists->items[i], ", ");
        if (names.count == 0)
            texts_add(&names, lists->items[i]);
        for (size_t j = 0; j < names.count; j++) {
            if (!part_named(names.items[j]))
                return error_set(error, EINVAL,
                                 "--private takes net, ipc, tmp, mounts or all, with commas "
                                 "between them, and not '%s'",
                                 names.items[j]);
            parts |= part_named(names.items[j]);
        }
    }
    return parts;
}

/* Runs `work` in a child. What that puts in its `fds` arrives in the caller's, which are all -1. */
static int fetch_from_child(int (*work)(const void *context, int *fds, struct error *error),
                            const void *context, int fds[PRIVATE_FD_COUNT], struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    pid_t child = child_call_fork(&call, error);
    if (child < 0)
        return child;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        int result = work(context, fds, error);
        int sent = 0;
        for (unsigned char i = 0; i < PRIVATE_FD_COUNT && result == 0; i++) {
            if (fds[i] >= 0 && socket_send_fds(writer, &i, 1, &fds[i], 1) < 0)
                result = error_from_errno(error, "cannot pass a descriptor");
            sent += fds[i] >= 0;
        }
        child_call_reply(&call, result < 0 ? result : sent, error);
        _exit(EXIT_SUCCESS);
    }
    fd_wait(call.fd, POLLIN, clock_after(CHILD_TIMEOUT));
    int count = child_call_result(
        &call, error_set(error, ECHILD, "the process that sets it up did not finish"), error);
    child_call_kill(&call, clock_after(EXIT_TIMEOUT));
    for (int i = 0; i < count; i++) {
        unsigned char which = 0;
        int fd = -1;
        if (socket_receive_fds(reader, &which, 1, &fd, 1) < 0 || which >= PRIVATE_FD_COUNT)
            return error_set(error, EMFILE, "cannot receive a descriptor: %s", strerror(EMFILE));
        fds[which] = fd;
    }
    return count < 0 ? count : 0;
}

static bool has_capabilities_for(int parts)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    unsigned needed = CAP_TO_MASK(CAP_SYS_ADMIN) |
                      (parts & PRIVATE_NET ? CAP_TO_MASK(CAP_NET_ADMIN) : 0) |
                      (parts & NEED_MOUNT_NAMESPACE ? CAP_TO_MASK(CAP_SYS_CHROOT) : 0);
    return syscall(SYS_capget, &header, held) == 0 && (held[0].effective & needed) == needed;
}

/* These return -1 with errno set. */
static int hold(int *fds, enum private_fd which, const char *path)
{
    fds[which] = open(path, (which >= PRIVATE_FD_ROOT ? O_PATH : O_RDONLY) | O_CLOEXEC);
    return fds[which] < 0 ? -1 : 0;
}

static int raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd < 0 ? -1 : ioctl(fd, SIOCSIFFLAGS, &request);
}

static int make_network(int *fds, struct error *error)
{
    if (unshare(CLONE_NEWNET) < 0 || hold(fds, PRIVATE_FD_NET, "/proc/self/ns/net") < 0)
        return error_from_errno(error, "cannot make a network namespace");
    if (raise_loopback() < 0)
        return error_from_errno(error, "cannot bring the loopback interface up");
    /* Nobody else's service is here to be impersonated. */
    file_poke(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    fds[PRIVATE_FD_SOCK_DIAG] = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return 0;
}

struct plan {
    int parts;
    const struct shown_paths *paths;
    int directory;
};

/* Mounts made outside still appear inside, and none made inside gets out. */
static int make_mounts(const struct plan *plan, int *fds, struct error *error)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        hold(fds, PRIVATE_FD_MOUNT, "/proc/self/ns/mnt") < 0)
        return error_from_errno(error, "cannot make a mount namespace");
    if (((plan->parts & PRIVATE_TMP) && private_mounts_cover("/tmp", plan->paths, error) < 0) ||
        ((plan->parts & PRIVATE_IPC) && private_mounts_cover("/dev/shm", plan->paths, error) < 0))
        return -error->code;
    if ((plan->parts & PRIVATE_IPC) && access("/dev/mqueue", F_OK) == 0 &&
        mount("mqueue", "/dev/mqueue", "mqueue", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 &&
        errno != ENODEV)
        return error_from_errno(error, "cannot mount /dev/mqueue");
    if (hold(fds, PRIVATE_FD_ROOT, "/") < 0 || hold(fds, PRIVATE_FD_DIRECTORY, ".") < 0)
        return error_set(error, EINVAL,
                         "cannot open the current directory: %s (start custody in another)",
                         strerror(errno));
    return 0;
}

static int make_all(const void *context, int *fds, struct error *error)
{
    const struct plan *plan = context;
    if (plan->directory != AT_FDCWD && fchdir(plan->directory) < 0)
        return error_from_errno(error, "cannot enter the run's directory");
    if (!has_capabilities_for(plan->parts)) {
        int result = namespace_unshare_user(0);
        errno = -result;
        if (result < 0 || hold(fds, PRIVATE_FD_USER, "/proc/self/ns/user") < 0)
            return error_from_errno(error, "cannot make a user namespace");
    }
    if ((plan->parts & PRIVATE_NET) && make_network(fds, error) < 0)
        return -error->code;
    if ((plan->parts & PRIVATE_IPC) &&
        (unshare(CLONE_NEWIPC) < 0 || hold(fds, PRIVATE_FD_IPC, "/proc/self/ns/ipc") < 0))
        return error_from_errno(error, "cannot make an IPC namespace");
    return plan->parts & NEED_MOUNT_NAMESPACE ? make_mounts(plan, fds, error) : 0;
}

static void explain_refusal(struct error *error)
{
    /* The kernel says ENOSPC, which a caller would take for a full disk. */
    if (error->code == ENOSPC)
        error_set(error, EPERM, "--private: %s (raise the limits in /proc/sys/user/)", error->text);
    else if (error->code == EPERM || error->code == EACCES)
        error_set(error, EPERM, "--private: %s (%s)", error->text, private_remedy());
    else
        error_set(error, error->code, "--private: %s", error->text);
}

const char *private_remedy(void)
{
    return geteuid() == 0 ? "give its container or service CAP_SYS_ADMIN, CAP_NET_ADMIN and "
                            "CAP_SYS_CHROOT"
                          : namespace_remedy();
}

struct private_namespaces *private_create(int parts, const struct shown_paths *paths, int directory,
                                          struct error *error)
{
    struct private_namespaces *namespaces = memory_new(sizeof *namespaces);
    namespaces->parts = parts;
    memset(namespaces->fds, -1, sizeof namespaces->fds);
    if (fetch_from_child(make_all, &(struct plan){parts, paths, directory}, namespaces->fds,
                         error) < 0) {
        explain_refusal(error);
        private_close(&namespaces);
    }
    return namespaces;
}

void private_close(struct private_namespaces **namespaces)
{
    for (size_t i = 0; *namespaces && i < PRIVATE_FD_COUNT; i++)
        fd_close(&(*namespaces)->fds[i]);
    free(*namespaces);
    *namespaces = NULL;
}

int private_probe(int parts, struct error *error)
{
    static int known;
    if ((known & parts) == parts)
        return 0;
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_PRIVATE *namespaces = private_create(parts, &(struct shown_paths){0}, root, error);
    if (!namespaces)
        return -error->code;
    known |= parts;
    return 0;
}

int private_fd(const struct private_namespaces *namespaces, enum private_fd which)
{
    return namespaces ? namespaces->fds[which] : -1;
}

/* Entering a mount namespace moves a process to its root, and so out of any chroot. */
int private_enter(const struct private_namespaces *namespaces, struct error *error)
{
    for (enum private_fd i = PRIVATE_FD_USER; i <= PRIVATE_FD_MOUNT; i++)
        if (private_fd(namespaces, i) >= 0 && setns(namespaces->fds[i], 0) < 0)
            return error_from_errno(error, "--private: cannot enter the run's namespaces");
    if (private_fd(namespaces, PRIVATE_FD_MOUNT) >= 0 &&
        (fchdir(namespaces->fds[PRIVATE_FD_ROOT]) < 0 || chroot(".") < 0 ||
         fchdir(namespaces->fds[PRIVATE_FD_DIRECTORY]) < 0))
        return error_from_errno(error, "--private: cannot enter the current directory");
    return 0;
}

/* CAP_SETPCAP is for --drop-caps, and is lost when a program is executed. */
int private_drop_capabilities(const struct private_namespaces *namespaces, struct error *error)
{
    if (private_fd(namespaces, PRIVATE_FD_USER) < 0 || geteuid() == 0)
        return 0;
    unsigned passed_on = namespaces->parts & PRIVATE_MOUNTS ? CAP_TO_MASK(CAP_SYS_ADMIN) : 0;
    unsigned held = passed_on | CAP_TO_MASK(CAP_SETPCAP);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = held, .permitted = held, .inheritable = passed_on}};
    if (syscall(SYS_capset, &header, sets) < 0 ||
        (passed_on && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0) < 0))
        return error_from_errno(error, "--private: cannot set the command's capabilities");
    return 0;
}

struct socket_plan {
    const struct private_namespaces *namespaces;
    int type;
};

static int make_socket(const void *context, int *fds, struct error *error)
{
    const struct socket_plan *plan = context;
    if (private_enter(plan->namespaces, error) < 0)
        return -error->code;
    fds[0] = socket(AF_UNIX, plan->type, 0);
    return fds[0] < 0 ? error_from_errno(error, "cannot make a socket") : 0;
}

int private_unix_socket(const struct private_namespaces *namespaces, int type, struct error *error)
{
    int fds[PRIVATE_FD_COUNT];
    memset(fds, -1, sizeof fds);
    struct socket_plan plan = {namespaces, type};
    int result = namespaces ? fetch_from_child(make_socket, &plan, fds, error)
                            : make_socket(&plan, fds, error);
    return result < 0 ? result : fds[0];
}

char *private_path_inside(const struct private_namespaces *namespaces, const char *path)
{
    int fd = private_fd(namespaces, *path == '/' ? PRIVATE_FD_ROOT : PRIVATE_FD_DIRECTORY);
    return fd < 0 ? text_copy(path) : text_format("/proc/self/fd/%d/%s", fd, path + (*path == '/'));
}

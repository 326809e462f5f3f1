#include "helper/cgroup/cgroup_signal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/pidfd_snapshot.h"

#define FEWEST 100
#define LIST_LIMIT ((size_t)64 << 20)
#define LINKS_WITH_NO_CHILD 2

/* Returns a pidfd for it if it is a member, and else -1. */
static int open_member(const struct cgroup_signal *batch, pid_t pid)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return pidfd >= 0 && pidfd_snapshot_cgroup_of(pidfd) == batch->cgroup ? fd_take(&pidfd) : -1;
}

static bool can_signal(const struct cgroup_signal *batch, pid_t pid)
{
    AUTO_CLOSE int pidfd = open_member(batch, pid);
    return pidfd >= 0 && syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) == 0;
}

bool cgroup_signal_prepare(struct cgroup_signal *batch, const char *cgroup, pid_t group)
{
    AUTO_CLOSE int directory = open(cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUF list = {0};
    struct stat status;
    if (fstat(directory, &status) < 0 || status.st_nlink != LINKS_WITH_NO_CHILD ||
        file_read(directory, "cgroup.procs", LIST_LIMIT, &list) < 0)
        return false;
    batch->cgroup = status.st_ino;
    pid_t apart = 0;
    char *end = NULL;
    for (const char *at = buf_text(&list); *at; at = end + (*end != '\0')) {
        struct process member = {.pid = (pid_t)strtol(at, &end, 10), .alive = true};
        member.group = member.pid > 0 ? getpgid(member.pid) : -1;
        if (member.group < 0)
            continue;
        apart = member.group == group ? apart : member.pid;
        processes_add(&batch->members, &member);
    }
    return batch->members.count >= FEWEST && (!apart || can_signal(batch, apart));
}

void cgroup_signal_send(const struct cgroup_signal *batch, pid_t pid, int signal)
{
    AUTO_CLOSE int pidfd = open_member(batch, pid);
    if (pidfd >= 0 && syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0)
        syscall(SYS_pidfd_send_signal, pidfd, SIGCONT, NULL, 0);
}

#include "helper/process/pidfd_snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "helper/base/fd.h"

/* A walk is long enough when it has met this many processes, and this share of all tasks. */
#define FEWEST 100
#define SHARE 8

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct kinship {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t pid;
    uint32_t thread_group;
    uint32_t parent;
    uint32_t unused[9];
};

#define GET_KINSHIP _IOWR(0xFF, 11, struct kinship)

void pidfd_snapshot_free(struct pidfd_snapshot *snapshot)
{
    processes_free(&snapshot->all);
    processes_free(&snapshot->parents);
}

uint64_t pidfd_snapshot_cgroup_of(int pidfd)
{
    struct kinship kinship = {0};
    return ioctl(pidfd, GET_KINSHIP, &kinship) == 0 ? kinship.cgroup : 0;
}

static int ask_pidfd(pid_t pid, struct process *process)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct kinship kinship = {0};
    struct pollfd end = {.fd = pidfd, .events = POLLIN};
    if (pidfd < 0 || ioctl(pidfd, GET_KINSHIP, &kinship) < 0)
        return -errno;
    *process = (struct process){.pid = pid, .parent = (pid_t)kinship.parent, .name = "?"};
    process->group = getpgid(pid);
    if (process->group < 0 || poll(&end, 1, 0) < 0)
        return -errno;
    process->alive = end.revents == 0;
    process->serial = process_serial(pidfd);
    return process->serial ? 0 : -EIO;
}

/* Serials are never used twice only where an inode number has 64 bits. */
static bool is_possible(void)
{
    struct process self;
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    return sizeof(long) == sizeof self.serial && ask_pidfd(getpid(), &self) == 0 &&
           syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) == 0;
}

struct taking {
    struct pidfd_snapshot *snapshot;
    bool failed;
};

static void take_one(int pid, void *context)
{
    struct taking *taking = context;
    struct process process = {0};
    int result = taking->failed ? -ECANCELED : ask_pidfd(pid, &process);
    if (result < 0) {
        taking->failed = result != -ESRCH;
        return;
    }
    processes_add(&taking->snapshot->all, &process);
    if (!processes_contain(&taking->snapshot->parents, process.parent))
        processes_add(&taking->snapshot->parents, &(struct process){.pid = process.parent});
}

/* All or nothing: a process that was missed would make its parent look childless. */
static void take(struct pidfd_snapshot *snapshot)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct taking taking = {snapshot, false};
    if (proc < 0 || !is_possible() || fd_each_number(proc, take_one, &taking) < 0 || taking.failed)
        pidfd_snapshot_free(snapshot);
}

static bool is_due(struct pidfd_snapshot *snapshot)
{
    struct sysinfo machine;
    if (++snapshot->asked == FEWEST && sysinfo(&machine) == 0)
        snapshot->due = machine.procs / SHARE > FEWEST ? machine.procs / SHARE : FEWEST;
    return snapshot->asked == snapshot->due;
}

int pidfd_snapshot_read(struct pidfd_snapshot *snapshot, pid_t pid, pid_t parent,
                        struct process *process)
{
    if (is_due(snapshot))
        take(snapshot);
    const struct process *seen = processes_find(&snapshot->all, pid);
    if (!seen || seen->parent != parent || processes_contain(&snapshot->parents, pid))
        return process_read(pid, process);
    *process = *seen;
    return 0;
}

bool pidfd_snapshot_complete(struct process *process)
{
    struct process whole;
    if (!process->serial || process_read(process->pid, &whole) < 0)
        return !process->serial;
    /* Checked after reading, so that what was read is known to be about the same process. */
    AUTO_CLOSE int pidfd = process_watch(process);
    if (pidfd >= 0)
        *process = whole;
    return pidfd >= 0;
}

#include "supervisor/ready/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/cgroup/cgroup.h"
#include "supervisor/ready/container_ports.h"
#include "supervisor/ready/free_port.h"

/* A socket can be missed while a server passes it to its child, so no verdict is final. */
#define REVIEW_INTERVAL (200 * MILLISECOND)

/* A process that began this many seconds before the run may still be about to listen. */
#define RIVAL_SECONDS 10

/* A file's times come from a clock that moves in steps. */
#define FILE_TIME_STEP (20 * MILLISECOND)

/* What the run's processes have open, read at most once for each look. */
struct census {
    const struct run *run;
    bool is_taken;
    struct processes all;
    struct processes hidden; /* those whose descriptors cannot be read */
    struct listeners sockets;
};

#define AUTO_CENSUS __attribute__((cleanup(census_free))) struct census

static void census_free(struct census *census)
{
    processes_free(&census->all);
    processes_free(&census->hidden);
    listeners_free(&census->sockets);
}

static void census_take(struct census *census)
{
    if (census->is_taken)
        return;
    census->is_taken = true;
    tree_list(&census->run->tree, &census->all);
    for (size_t i = 0; i < census->all.count; i++) {
        const struct process *process = &census->all.items[i];
        if (listeners_list_open(process->pid, &census->sockets) == -EACCES && !process->exiting)
            processes_add(&census->hidden, process);
    }
}

/* 1, 0, or -EACCES if that is hidden. */
static int holds(pid_t pid, const struct listener *listener)
{
    AUTO_LISTENERS sockets = {0};
    if (listeners_list_open(pid, &sockets) == -EACCES)
        return -EACCES;
    return listeners_find(&sockets, listener->inode) != NULL;
}

static int sock_diag_of(const struct run *run)
{
    return private_fd(run->namespaces, PRIVATE_FD_SOCK_DIAG);
}

void ports_begin(struct port_watch *watch, const struct run *run)
{
    listeners_list(sock_diag_of(run), &watch->earlier);
}

void ports_free(struct port_watch *watch)
{
    listeners_free(&watch->earlier);
    listeners_free(&watch->others);
}

static bool runs_as(pid_t pid, uid_t user)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", pid);
    char status[1024];
    const char *line =
        file_peek(AT_FDCWD, path, status, sizeof status) > 0 ? strstr(status, "\nUid:") : NULL;
    if (!line)
        return false;
    char *effective;
    uid_t real = (uid_t)strtoul(line + strlen("\nUid:"), &effective, 10);
    return real == user || strtoul(effective, NULL, 10) == user;
}

/* Whether the socket was made in the process's cgroup; `otherwise` if that cannot be told. */
static bool shares_cgroup(const struct listener *listener, pid_t pid, bool otherwise)
{
    AUTO_CGROUP_LOCATION location = {0};
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", pid);
    AUTO_BUF table = {0};
    buf_add_byte(&table, '\n');
    if (!listener->cgroup || cgroup_locate(&location, NULL) < 0 ||
        file_read(AT_FDCWD, path, 16384, &table) < 0)
        return otherwise;
    const char *row = strstr(table.data, "\n0::");
    if (!row)
        return otherwise;
    row += strlen("\n0::");
    AUTO_FREE char *folder = text_format("%s%.*s", location.mount, (int)strcspn(row, "\n"), row);
    struct stat status;
    return stat(folder, &status) == 0 ? status.st_ino == listener->cgroup : otherwise;
}

/* A server may bind as the user that it was started as, and then become another. */
static bool may_have_made(const struct listener *listener, const struct process *process)
{
    return (runs_as(process->pid, listener->user) || runs_as(process->parent, listener->user)) &&
           shares_cgroup(listener, process->pid, true);
}

/* A process of the run hides its descriptors, and may have made this new socket. It did, if no
 * other process has the socket or is as likely to have made it. */
static enum port_owner judge_hidden(const struct run *run, const struct processes *ours,
                                    const struct listener *listener, pid_t suspect)
{
    if (run->tree.cgroup && shares_cgroup(listener, suspect, false))
        return PORT_OURS;
    bool is_claimed = free_port_is_claimed(run, listener->port);
    AUTO_PROCESSES all = {0};
    enum port_owner owner = processes_scan(&all) < 0 ? PORT_UNPROVED : PORT_OURS;
    int64_t recently = run->shared->keeper_start - RIVAL_SECONDS * sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *other = &all.items[i];
        if (!other->alive || other->exiting || processes_contain(ours, other->pid) ||
            processes_contain(ours, other->parent))
            continue;
        int held = holds(other->pid, listener);
        if (held > 0)
            return PORT_FOREIGN;
        if (held < 0 && !is_claimed && other->start >= recently &&
            !text_equal(other->name, "custody") && may_have_made(listener, other))
            owner = PORT_UNPROVED;
    }
    return owner;
}

static struct port_finding judge(struct census *census, const struct listener *listener,
                                 bool is_new)
{
    struct port_finding finding = {.owner = PORT_FOREIGN, .listener = *listener};
    census_take(census);
    const struct listener *held = listeners_find(&census->sockets, listener->inode);
    if (held)
        return (struct port_finding){PORT_OURS, *listener, .pid = held->holder};
    for (size_t i = 0; i < census->hidden.count && is_new; i++) {
        const struct process *suspect = &census->hidden.items[i];
        if (!may_have_made(listener, suspect))
            continue;
        finding.owner = judge_hidden(census->run, &census->all, listener, suspect->pid);
        finding.pid = finding.owner == PORT_OURS ? suspect->pid : 0;
        break;
    }
    return finding;
}

static struct port_finding judge_tcp(struct port_watch *watch, struct census *census,
                                     const struct listener *listener)
{
    struct port_finding finding = {.owner = PORT_FOREIGN, .listener = *listener};
    if (listeners_find(&watch->earlier, listener->inode))
        return finding;
    const struct published_port *published = container_ports_find(census->run, listener->port);
    finding.is_published = published != NULL;
    finding.owner = published && published->is_served ? PORT_OURS : PORT_UNPROVED;
    if (published || listeners_find(&watch->others, listener->inode))
        return finding;
    struct port_finding judged = judge(census, listener, true);
    if (judged.owner == PORT_OURS)
        return judged;
    listeners_add(&watch->others, listener);
    finding.is_contested = judged.owner == PORT_UNPROVED;
    return finding;
}

static void begin_look(struct port_watch *watch, const struct run *run, struct listeners *all)
{
    listeners_list(sock_diag_of(run), all);
    if (clock_now() < watch->review_at)
        return;
    listeners_free(&watch->others);
    watch->review_at = clock_after(REVIEW_INTERVAL);
}

/* Another's socket on an address of its own is in nobody's way. */
static int weight(const struct port_finding *finding)
{
    if (finding->owner == PORT_NOBODY)
        return 0;
    if (!listener_is_on_localhost(&finding->listener))
        return finding->owner == PORT_OURS ? 2 : 1;
    if (finding->owner == PORT_OURS)
        return finding->listener.takes_ipv4 ? 4 : 3;
    return finding->owner == PORT_FOREIGN ? 6 : 5;
}

static struct port_finding judge_port(struct port_watch *watch, struct census *census,
                                      const struct listeners *all, int port)
{
    struct port_finding best = {.listener.port = port};
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].port != port)
            continue;
        struct port_finding finding = judge_tcp(watch, census, &all->items[i]);
        if (weight(&finding) > weight(&best))
            best = finding;
    }
    return weight(&best) > 1 ? best : (struct port_finding){.listener.port = port};
}

struct port_finding ports_look(struct port_watch *watch, const struct run *run, int port)
{
    AUTO_LISTENERS all = {0};
    AUTO_CENSUS census = {.run = run};
    begin_look(watch, run, &all);
    return judge_port(watch, &census, &all, port);
}

static bool goes_before(const struct run *run, int port, int other)
{
    int named = free_port_named(run, "port");
    return other != named && (port == named || port < other);
}

struct port_finding ports_look_for_any(struct port_watch *watch, const struct run *run)
{
    AUTO_LISTENERS all = {0};
    AUTO_CENSUS census = {.run = run};
    begin_look(watch, run, &all);
    struct port_finding best = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct listener *listener = &all.items[i];
        if ((best.owner == PORT_OURS && !goes_before(run, listener->port, best.listener.port)) ||
            judge_tcp(watch, &census, listener).owner != PORT_OURS)
            continue;
        struct port_finding finding = judge_port(watch, &census, &all, listener->port);
        if (finding.owner == PORT_OURS)
            best = finding;
    }
    return best;
}

static bool is_newer_than_run(const struct run *run, const char *path)
{
    struct stat file;
    struct timespec now;
    if (stat(path, &file) < 0 || clock_gettime(CLOCK_REALTIME, &now) < 0)
        return false;
    usec_t age =
        (now.tv_sec - file.st_mtim.tv_sec) * SECOND + (now.tv_nsec - file.st_mtim.tv_nsec) / 1000;
    return age <= clock_now() - run->shared->began + FILE_TIME_STEP;
}

/* For a socket whose holder is hidden, or that is in another network namespace. */
static struct port_finding judge_by_peer(struct census *census, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (strlen(path) >= sizeof address.sun_path || fd < 0)
        return (struct port_finding){0};
    memcpy(address.sun_path, path, strlen(path));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return (struct port_finding){0};
    census_take(census);
    if (processes_contain(&census->all, peer.pid))
        return (struct port_finding){PORT_OURS, .pid = peer.pid};
    return (struct port_finding){PORT_UNPROVED, .listener = {.user = peer.uid, .holder = peer.pid}};
}

struct port_finding ports_look_at_path(const struct run *run, const char *path)
{
    AUTO_LISTENERS found = {0};
    AUTO_CENSUS census = {.run = run};
    listeners_list_at(sock_diag_of(run), path, &found);
    if (found.count == 0)
        return judge_by_peer(&census, path);
    struct port_finding finding = judge(&census, &found.items[0], is_newer_than_run(run, path));
    return finding.owner == PORT_UNPROVED ? judge_by_peer(&census, path) : finding;
}

/* A hidden process is named if it and its children are the only ones that may have the socket. */
static char *name_holder(const struct listener *listener)
{
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES hidden = {0};
    size_t families = 0;
    processes_scan(&all);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        int held = process->pid == listener->holder ? 1 : holds(process->pid, listener);
        if (held > 0)
            return text_format("%s (pid %d)", process->name, process->pid);
        if (held < 0 && process->alive && may_have_made(listener, process)) {
            families += !processes_contain(&hidden, process->parent);
            processes_add(&hidden, process);
        }
    }
    if (families == 1)
        return text_format("a process of user %u, probably %s (pid %d)", listener->user,
                           hidden.items[0].name, hidden.items[0].pid);
    return text_format("a process of user %u (`sudo ss -lnp` names it)", listener->user);
}

char *ports_describe(const struct port_finding *finding)
{
    const struct listener *listener = &finding->listener;
    AUTO_FREE char *place =
        listener->port ? text_format("port %d", listener->port) : text_copy("the socket");
    if (finding->is_published)
        return text_format("a container of the run publishes %s, but no server in it listens there "
                           "(one that is bound to 127.0.0.1 inside cannot be reached)",
                           place);
    if (finding->is_contested)
        return text_format("%s is held by one of several new processes that hide their "
                           "descriptors, and not all are the run's (use --free-port)",
                           place);
    AUTO_FREE char *holder = name_holder(listener);
    bool is_engine = finding->owner == PORT_UNPROVED && text_after(holder, "docker");
    return text_format("%s is held by %s, which is not part of this run%s", place, holder,
                       is_engine ? " (if the helper starts that container, add --docker)" : "");
}

#include "supervisor/attach/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/cgroup/cgroup.h"

/* A socket can be missed while a server passes it to its child, so no verdict is final. */
#define REVIEW_INTERVAL (200 * MILLISECOND)

/* A process that began this many seconds before the run may still be about to listen. */
#define RIVAL_SECONDS 10

void ports_begin(struct port_watch *watch)
{
    listeners_list(&watch->earlier);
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
    if (run->cgroup && shares_cgroup(listener, suspect, false))
        return PORT_OURS;
    AUTO_PROCESSES all = {0};
    enum port_owner owner = processes_scan(&all) < 0 ? PORT_UNPROVED : PORT_OURS;
    int64_t recently = run->shared->keeper_start - RIVAL_SECONDS * sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *other = &all.items[i];
        if (!other->alive || other->exiting || processes_contain(ours, other->pid) ||
            processes_contain(ours, other->parent))
            continue;
        int held = listener_is_held_by(listener, other->pid);
        if (held > 0)
            return PORT_FOREIGN;
        if (held < 0 && other->start >= recently && !text_equal(other->name, "custody") &&
            may_have_made(listener, other))
            owner = PORT_UNPROVED;
    }
    return owner;
}

static struct port_finding judge(const struct run *run, const struct listener *listener)
{
    AUTO_PROCESSES ours = {0};
    tree_list(&run->tree, &ours);
    pid_t suspect = 0;
    for (size_t i = 0; i < ours.count; i++) {
        const struct process *process = &ours.items[i];
        int held = listener_is_held_by(listener, process->pid);
        if (held > 0)
            return (struct port_finding){PORT_OURS, *listener, process->pid};
        if (held < 0 && !suspect && !process->exiting && may_have_made(listener, process))
            suspect = process->pid;
    }
    enum port_owner owner = suspect ? judge_hidden(run, &ours, listener, suspect) : PORT_FOREIGN;
    return (struct port_finding){owner, *listener, owner == PORT_OURS ? suspect : 0};
}

static struct port_finding judge_tcp(struct port_watch *watch, const struct run *run,
                                     const struct listener *listener)
{
    if (listeners_find(&watch->earlier, listener->inode))
        return (struct port_finding){PORT_FOREIGN, *listener, 0};
    if (clock_now() >= watch->review_at) {
        listeners_free(&watch->others);
        watch->review_at = clock_after(REVIEW_INTERVAL);
    }
    if (listeners_find(&watch->others, listener->inode))
        return (struct port_finding){PORT_UNPROVED, *listener, 0};
    struct port_finding finding = judge(run, listener);
    if (finding.owner == PORT_OURS)
        return finding;
    listeners_add(&watch->others, listener);
    return (struct port_finding){PORT_UNPROVED, *listener, 0};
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

static struct port_finding judge_port(struct port_watch *watch, const struct run *run,
                                      const struct listeners *all, int port)
{
    struct port_finding best = {.listener.port = port};
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].port != port)
            continue;
        struct port_finding finding = judge_tcp(watch, run, &all->items[i]);
        if (weight(&finding) > weight(&best))
            best = finding;
    }
    return weight(&best) > 1 ? best : (struct port_finding){.listener.port = port};
}

struct port_finding ports_look(struct port_watch *watch, const struct run *run, int port)
{
    AUTO_LISTENERS all = {0};
    listeners_list(&all);
    return judge_port(watch, run, &all, port);
}

struct port_finding ports_look_for_any(struct port_watch *watch, const struct run *run)
{
    AUTO_LISTENERS all = {0};
    listeners_list(&all);
    struct port_finding best = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct listener *listener = &all.items[i];
        if ((best.owner == PORT_OURS && listener->port >= best.listener.port) ||
            judge_tcp(watch, run, listener).owner != PORT_OURS)
            continue;
        struct port_finding finding = judge_port(watch, run, &all, listener->port);
        if (finding.owner == PORT_OURS)
            best = finding;
    }
    return best;
}

struct port_finding ports_look_at_path(const struct run *run, const char *path)
{
    AUTO_LISTENERS found = {0};
    listeners_list_at(path, &found);
    return found.count > 0 ? judge(run, &found.items[0]) : (struct port_finding){0};
}

static char *name_holder(const struct listener *listener)
{
    AUTO_PROCESSES all = {0};
    processes_scan(&all);
    for (size_t i = 0; i < all.count; i++)
        if (listener_is_held_by(listener, all.items[i].pid) > 0)
            return text_format("%s (pid %d)", all.items[i].name, all.items[i].pid);
    return NULL;
}

char *ports_describe(const struct port_watch *watch, const struct port_finding *finding)
{
    (void)watch;
    const struct listener *listener = &finding->listener;
    AUTO_FREE char *place =
        listener->port ? text_format("port %d", listener->port) : text_copy("the socket");
    if (finding->owner == PORT_NOBODY)
        return text_format("nothing listens on %s", place);
    if (finding->owner == PORT_OURS)
        return text_format("the run listens on %s", place);
    AUTO_FREE char *holder = name_holder(listener);
    if (holder)
        return text_format("%s is held by %s, which is not part of this run", place, holder);
    return text_format("%s is held by a process of user %u that custody may not look into, and "
                       "that is not %spart of this run",
                       place, listener->user, finding->owner == PORT_FOREIGN ? "" : "known to be ");
}

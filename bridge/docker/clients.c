#include "bridge/docker/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "bridge/docker/peers.h"
#include "helper/base/fd.h"
#include "helper/base/memory.h"
#include "helper/process/descendants.h"

/* The kernel has no event for a connection, and one that makes a volume can be over in 10 ms. */
#define SAMPLE_INTERVAL (5 * MILLISECOND)
#define LONG_GAP (100 * MILLISECOND)

/* However many sockets and processes there are, sampling takes at most one part in so many of a
 * CPU. */
#define CPU_SHARE 25

/* How long after a client was seen an event may still be of its making. */
#define RUN_MEMORY (2 * SECOND)
#define OTHER_MEMORY SECOND

enum whose {
    CLIENT_NEW,
    CLIENT_NOT_FOUND, /* in the run; but it may have closed during the search */
    CLIENT_OTHER,
    CLIENT_RUN,
    CLIENT_CUSTODY,
};

struct docker_peer {
    uint32_t inode;
    enum whose whose;
    bool is_open;
};

struct search {
    struct docker_clients *clients;
    int directory;
    enum whose whose;
};

void docker_clients_free(struct docker_clients *clients)
{
    free(clients->items);
}

static struct docker_peer *find(const struct docker_clients *clients, unsigned long inode)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].inode == inode)
            return &clients->items[i];
    return NULL;
}

static void note_open(uint32_t inode, void *context)
{
    struct docker_clients *clients = context;
    struct docker_peer *client = find(clients, inode);
    if (!client) {
        clients->items = memory_resize(clients->items, clients->count + 1, sizeof *client);
        client = &clients->items[clients->count++];
        *client = (struct docker_peer){.inode = inode};
    }
    client->is_open = true;
}

/* Brings the list up to date. Returns whether there is a new connection. */
static bool refresh(struct docker_clients *clients)
{
    for (size_t i = 0; i < clients->count; i++)
        clients->items[i].is_open = false;
    peers_each(clients->socket, note_open, clients);
    bool any_new = false;
    size_t kept = 0;
    for (size_t i = 0; i < clients->count; i++) {
        struct docker_peer client = clients->items[i];
        if (!client.is_open)
            continue;
        if (client.whose == CLIENT_NOT_FOUND && clients->sampled)
            clients->other_came = clock_now();
        if (client.whose == CLIENT_NOT_FOUND)
            client.whose = CLIENT_OTHER;
        if (client.whose == CLIENT_OTHER)
            clients->other_seen = clock_now();
        if (client.whose == CLIENT_RUN)
            clients->run_seen = clock_now();
        any_new = any_new || client.whose == CLIENT_NEW;
        clients->items[kept++] = client;
    }
    clients->count = kept;
    return any_new;
}

static void check_descriptor(int number, void *context)
{
    struct search *search = context;
    char name[16];
    char target[32] = "";
    snprintf(name, sizeof name, "%d", number);
    if (readlinkat(search->directory, name, target, sizeof target - 1) < 0)
        return;
    const char *inode = text_after(target, "socket:[");
    struct docker_peer *client = inode ? find(search->clients, strtoul(inode, NULL, 10)) : NULL;
    if (!client || client->whose != CLIENT_NEW)
        return;
    client->whose = search->whose;
    if (client->whose == CLIENT_RUN)
        search->clients->run_seen = clock_now();
}

/* Returns false if the process is alive and its descriptors are hidden, as under sudo. */
static bool search_process(struct docker_clients *clients, pid_t pid, enum whose whose)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        struct process process;
        int result = process_read(pid, &process);
        return result == -ESRCH || (result == 0 && (!process.alive || process.exiting));
    }
    fd_each_number(directory, check_descriptor, &(struct search){clients, directory, whose});
    return true;
}

/* custody's own processes, an inner run's among them, label what they make. */
static void identify_new(struct docker_clients *clients)
{
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES relaying = {0};
    struct process root;
    for (size_t i = 0; i < clients->roots->count; i++)
        if (process_find(clients->roots->items[i].pid, clients->roots->items[i].start, &root) == 0)
            processes_add(&all, &root);
    size_t root_count = all.count;
    bool saw_all = descendants_add(&all, NULL) >= 0;
    for (size_t i = root_count; i < all.count; i++) {
        const struct process *process = &all.items[i];
        bool relays =
            process->pid == clients->relay || processes_contain(&relaying, process->parent);
        if (relays)
            processes_add(&relaying, process);
        if (relays || text_equal(process->name, "custody"))
            search_process(clients, process->pid, CLIENT_CUSTODY);
        else if (!search_process(clients, process->pid, CLIENT_RUN))
            saw_all = false;
    }
    for (size_t i = 0; i < clients->count; i++) {
        if (clients->items[i].whose != CLIENT_NEW)
            continue;
        clients->items[i].whose = saw_all ? CLIENT_NOT_FOUND : CLIENT_RUN;
        if (!saw_all)
            clients->run_seen = clock_now();
    }
}

static usec_t cpu_used(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

void docker_clients_sample(struct docker_clients *clients)
{
    usec_t before = cpu_used();
    if (clients->sampled && clock_now() - clients->sampled > LONG_GAP)
        clients->gap_ended = clock_now();
    if (refresh(clients)) {
        identify_new(clients);
        refresh(clients);
    }
    usec_t rest = usec_min((cpu_used() - before) * CPU_SHARE, SECOND);
    clients->sampled = clock_now();
    clients->due = clock_after(rest > SAMPLE_INTERVAL ? rest : SAMPLE_INTERVAL);
}

static bool is_within(usec_t moment, usec_t span)
{
    return moment && clock_now() - moment < span;
}

/* A connection that has been open for long may be idle, like that of `docker events`. It counts
 * only if a client of the run's could not have come and gone unseen. */
bool docker_clients_blame_others(const struct docker_clients *clients, bool is_slow)
{
    if (is_within(clients->run_seen, RUN_MEMORY) || !is_within(clients->other_seen, OTHER_MEMORY))
        return false;
    return is_within(clients->other_came, OTHER_MEMORY) ||
           (is_slow && !is_within(clients->gap_ended, OTHER_MEMORY));
}

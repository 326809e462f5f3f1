#include "bridge/docker/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bridge/docker/peers.h"
#include "helper/base/fd.h"
#include "helper/base/memory.h"
#include "helper/process/descendants.h"

/* The kernel has no event for a connection. However many sockets and processes there are, sampling
 * takes at most one part in so many of a CPU. */
#define SAMPLE_INTERVAL (5 * MILLISECOND)
#define CPU_SHARE 25

/* A client that has just connected may be about to make something, which can take only 5 ms. */
#define BURST_DURATION (500 * MILLISECOND)
#define BURST_INTERVAL MILLISECOND
#define BURST_CPU_SHARE 4

#define MAX_SAMPLES 8192

/* How long after the run was connected no sample counts. The clock of an engine in a virtual
 * machine may be a little off. */
#define RUN_MEMORY (2 * SECOND)

enum whose {
    CLIENT_NEW,
    CLIENT_NOT_FOUND, /* in the run; but it may have closed during the search */
    CLIENT_UNKNOWN,   /* it closed before it could be identified, and the engine is still at work */
    CLIENT_OTHER,
    CLIENT_RUN,
    CLIENT_CUSTODY,
};

struct docker_peer {
    struct peer ends;
    enum whose whose;
    bool is_open;
};

/* In microseconds since 1970. */
struct docker_sample {
    usec_t began;
    usec_t ended;
};

struct search {
    struct docker_clients *clients;
    int directory;
    enum whose whose;
};

void docker_clients_free(struct docker_clients *clients)
{
    free(clients->items);
    free(clients->samples);
}

static usec_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

/* By the inode of either end. */
static struct docker_peer *find(const struct docker_clients *clients, unsigned long inode)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].ends.server == inode || clients->items[i].ends.client == inode)
            return &clients->items[i];
    return NULL;
}

static void note_open(struct peer ends, void *context)
{
    struct docker_clients *clients = context;
    struct docker_peer *client = find(clients, ends.server);
    if (!client) {
        clients->items = memory_resize(clients->items, clients->count + 1, sizeof *client);
        client = &clients->items[clients->count++];
        *client = (struct docker_peer){.whose = CLIENT_NEW};
    }
    client->ends = ends;
    client->is_open = true;
    /* What was there before the command started is not the run's. */
    if (!ends.client && (client->whose == CLIENT_NEW || client->whose == CLIENT_NOT_FOUND))
        client->whose = clients->due ? CLIENT_UNKNOWN : CLIENT_OTHER;
}

/* Brings the list up to date. Returns whether it is complete. */
static bool refresh(struct docker_clients *clients)
{
    for (size_t i = 0; i < clients->count; i++)
        clients->items[i].is_open = false;
    bool is_complete = peers_each(clients->socket, note_open, clients) == 0;
    size_t kept = 0;
    for (size_t i = 0; i < clients->count; i++) {
        struct docker_peer client = clients->items[i];
        if (!client.is_open)
            continue;
        if (client.whose == CLIENT_NOT_FOUND && clients->due)
            clients->other_came = clock_now();
        if (client.whose == CLIENT_NOT_FOUND)
            client.whose = CLIENT_OTHER;
        if (client.whose == CLIENT_RUN)
            clients->run_seen = clock_now();
        clients->items[kept++] = client;
    }
    clients->count = kept;
    return is_complete;
}

static bool has_client(const struct docker_clients *clients, enum whose whose)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].whose == whose)
            return true;
    return false;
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

/* Adds the roots, and then their descendants. Returns how many roots there are, or a negative
 * errno. */
static int list_run(const struct docker_clients *clients, struct processes *all)
{
    struct process root;
    for (size_t i = 0; i < clients->roots->count; i++)
        if (process_find(clients->roots->items[i].pid, clients->roots->items[i].start, &root) == 0)
            processes_add(all, &root);
    int root_count = (int)all->count;
    int result = descendants_add(all, NULL);
    return result < 0 ? result : root_count;
}

/* custody's own processes, an inner run's among them, label what they make. */
static void identify_new(struct docker_clients *clients)
{
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES relaying = {0};
    int root_count = list_run(clients, &all);
    bool saw_all = root_count > 0;
    for (size_t i = saw_all ? (size_t)root_count : all.count; i < all.count; i++) {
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

/* Unlike ns/net, this file shows the namespace of another user's process too. */
static ino_t network_of(pid_t pid)
{
    char path[32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/net/unix", pid);
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

/* Connections from another network namespace are not listed. */
static bool run_is_visible(const struct docker_clients *clients)
{
    AUTO_PROCESSES all = {0};
    ino_t ours = network_of(getpid());
    if (list_run(clients, &all) <= 0)
        return false;
    for (size_t i = 0; i < all.count; i++) {
        ino_t network = network_of(all.items[i].pid);
        if (network && network != ours)
            return false;
    }
    return true;
}

static bool is_within(usec_t moment, usec_t span)
{
    return moment && clock_now() - moment < span;
}

static bool has_only_others(const struct docker_clients *clients)
{
    return has_client(clients, CLIENT_OTHER) && !has_client(clients, CLIENT_NEW) &&
           !has_client(clients, CLIENT_UNKNOWN) && !has_client(clients, CLIENT_RUN) &&
           !is_within(clients->run_seen, RUN_MEMORY) && run_is_visible(clients);
}

static void add_sample(struct docker_clients *clients, usec_t began)
{
    if (!clients->samples)
        clients->samples = memory_resize(NULL, MAX_SAMPLES, sizeof *clients->samples);
    clients->samples[clients->sample_count++ % MAX_SAMPLES] =
        (struct docker_sample){began, read_clock(CLOCK_REALTIME)};
}

static void schedule(struct docker_clients *clients, usec_t cost)
{
    bool is_burst = is_within(clients->other_came, BURST_DURATION);
    usec_t interval = is_burst ? BURST_INTERVAL : SAMPLE_INTERVAL;
    usec_t rest = usec_min(cost * (is_burst ? BURST_CPU_SHARE : CPU_SHARE), SECOND);
    clients->due = clock_after(rest > interval ? rest : interval);
}

void docker_clients_sample(struct docker_clients *clients)
{
    usec_t cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    usec_t began = read_clock(CLOCK_REALTIME);
    bool is_complete = refresh(clients);
    if (has_client(clients, CLIENT_NEW)) {
        identify_new(clients);
        began = read_clock(CLOCK_REALTIME);
        is_complete = refresh(clients);
    }
    if (is_complete && has_only_others(clients))
        add_sample(clients, began);
    schedule(clients, read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

bool docker_clients_only_others(const struct docker_clients *clients, usec_t from, usec_t to)
{
    for (size_t i = 0; i < clients->sample_count && i < MAX_SAMPLES; i++)
        if (clients->samples[i].began >= from && clients->samples[i].ended <= to)
            return true;
    return false;
}

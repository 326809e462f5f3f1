#include "supervisor/ready/container_ports.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define ASK_INTERVAL (100 * MILLISECOND)
#define EXIT_TIMEOUT SECOND

#define KEPT_OF_A_LOG 4096

struct answer {
    struct published_ports ports;
    char log[KEPT_OF_A_LOG];
    size_t log_length;
};

struct container_ports {
    struct process child;
    int fd; /* a byte asks, and the answer is one message */
    usec_t ask_at;
    usec_t asked_at;
    struct answer latest;
    usec_t latest_asked_at;
};

static bool applies(const struct options *options)
{
    return options->ready_checks.count > 0 && options_use_docker(options);
}

static void *new_state(void)
{
    struct container_ports *ports = memory_new(sizeof *ports);
    ports->fd = -1;
    return ports;
}

/* The log is masked before it is cut, which could split a secret. */
static void ask_engine(const struct run *run, struct journal *journal, struct answer *answer)
{
    AUTO_BUF log = {0};
    AUTO_BUF masked = {0};
    docker_list_published(journal, &answer->ports, &log);
    mask_message(run->secrets, buf_text(&log), log.length, &masked);
    if (masked.length > KEPT_OF_A_LOG)
        buf_consume(&masked, masked.length - KEPT_OF_A_LOG);
    memcpy(answer->log, buf_text(&masked), masked.length);
    answer->log_length = masked.length;
}

static _Noreturn void serve_answers(const struct run *run, int fd)
{
    struct journal journal = JOURNAL_CLOSED;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    fd_close_others(&fd, 1, true);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        fd_nullify(stream);
    if (journal_open(&journal, run->journal.directory, run->journal.run, NULL) < 0)
        _exit(EXIT_FAILURE);
    for (char byte; fd_read(fd, &byte, 1) == 1;) {
        struct answer answer = {0};
        ask_engine(run, &journal, &answer);
        send(fd, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

/* If this fails, no port is ever found to be a container's. */
static void start_child(struct run *run)
{
    struct container_ports *ports = attachment_state(run, &container_ports_attachment);
    int ends[2];
    if (run->shared->start_failure ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    int64_t before = process_clock();
    pid_t pid = fork();
    if (pid == 0)
        serve_answers(run, ends[1]);
    close(ends[1]);
    ports->fd = ends[0];
    if (pid < 0)
        return;
    ports->child = (struct process){.pid = pid, .start = process_start_of_child(pid, before)};
    run->tree.spared = pid;
}

static void end_child(struct run *run)
{
    struct container_ports *ports = attachment_state(run, &container_ports_attachment);
    fd_close(&ports->fd);
    if (!ports->child.pid)
        return;
    if (process_signal(&ports->child, SIGKILL) == 0 &&
        process_wait(&ports->child, clock_after(EXIT_TIMEOUT)))
        waitpid(ports->child.pid, NULL, WNOHANG);
    ports->child.pid = run->tree.spared = 0;
}

static void refresh(struct container_ports *ports)
{
    if (recv(ports->fd, &ports->latest, sizeof ports->latest, MSG_DONTWAIT) > 0) {
        ports->latest_asked_at = ports->asked_at;
        ports->ask_at = clock_after(ASK_INTERVAL);
    }
    if (clock_now() >= ports->ask_at && send(ports->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
        ports->asked_at = clock_now();
        ports->ask_at = NEVER;
    }
}

bool container_ports_saw_none(const struct run *run, usec_t since)
{
    struct container_ports *ports = attachment_state(run, &container_ports_attachment);
    if (!ports)
        return false;
    refresh(ports);
    if (!ports->latest.ports.has_no_container || ports->latest_asked_at < since)
        return false;
    tail_feed(run->tail, ports->latest.log, ports->latest.log_length);
    ports->latest.log_length = 0;
    return true;
}

const struct published_port *container_ports_find(const struct run *run, int port)
{
    struct container_ports *ports = attachment_state(run, &container_ports_attachment);
    if (!ports)
        return NULL;
    refresh(ports);
    for (size_t i = 0; i < ports->latest.ports.count; i++)
        if (ports->latest.ports.items[i].port == port)
            return &ports->latest.ports.items[i];
    return NULL;
}

const struct attachment container_ports_attachment = {
    .applies = applies,
    .new_state = new_state,
    .free_state = free,
    .spawned = start_child,
    .handshake = end_child,
    .finish = end_child,
};

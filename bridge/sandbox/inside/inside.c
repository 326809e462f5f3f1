#include "bridge/sandbox/inside/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/inside/mux.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/signals.h"
#include "helper/tree/tree.h"

#define SETUP_TIMEOUT (300 * SECOND)
#define ANSWER_INTERVAL (100 * MILLISECOND)
#define PIPE_SIZE (1024 * 1024)

struct inside {
    inside_server *server;
    struct mux mux;
    struct rlimit file_limit; /* the sandbox's own, which its commands get */
    pid_t *servers;
    size_t server_count;
    bool is_shared;
    usec_t allowed_silence;
    usec_t next_answer;
};

/* No signal that can be caught ends it, and no command can read its memory or its descriptors. */
static int protect_self(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

static _Noreturn void run_server(const struct inside *inside, int *channels, size_t count)
{
    fd_close_others(channels, count, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd_nullify(fd) < 0)
            close(fd);
    setrlimit(RLIMIT_NOFILE, &inside->file_limit);
    setsid();
    tree_become_subreaper(NULL);
    _exit(inside->server(channels, count));
}

static bool start_server(struct inside *inside, uint32_t first, uint32_t count)
{
    int channels[LINK_MAX_CHANNELS];
    bool is_in_order = count >= 1 && count <= LINK_MAX_CHANNELS;
    bool has_sockets = true;
    uint32_t made = 0;
    for (; made < count && is_in_order; made++) {
        int pair[2] = {-1, -1};
        has_sockets &= socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0;
        channels[made] = pair[1];
        is_in_order = mux_attach(&inside->mux, first + made, pair[0]);
    }
    pid_t pid = is_in_order && has_sockets ? fork() : -1;
    if (pid == 0)
        run_server(inside, channels, count);
    if (pid > 0) {
        inside->servers = memory_resize(inside->servers, inside->server_count + 1, sizeof pid);
        inside->servers[inside->server_count++] = pid;
    }
    while (made > 0)
        fd_close(&channels[--made]);
    return is_in_order;
}

static bool obey(void *context, const struct mux_frame *frame)
{
    struct inside *inside = context;
    if (frame->type == MUX_OPEN)
        return start_server(inside, frame->channel, frame->value);
    inside->is_shared = frame->channel;
    inside->allowed_silence = frame->value ? frame->value * MILLISECOND : NEVER;
    return true;
}

/* A server that a command has stopped is continued, or nobody would end that command. */
static void tend_children(struct inside *inside, int signals)
{
    struct signalfd_siginfo signal;
    signals_read(signals, &signal);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        size_t i = 0;
        while (i < inside->server_count && inside->servers[i] != pid)
            i++;
        if (i < inside->server_count && WIFSTOPPED(status))
            kill(pid, SIGCONT);
        else if (i < inside->server_count)
            inside->servers[i] = inside->servers[--inside->server_count];
    }
}

/* Anything that comes is answered, since a heartbeat may be far behind on a slow connection. */
static bool take_input(struct inside *inside)
{
    static char bytes[MUX_READ_SIZE];
    ssize_t count = fd_read(inside->mux.in, bytes, sizeof bytes);
    if (count <= 0)
        return count == -EAGAIN;
    if (clock_now() >= inside->next_answer && inside->mux.unsent.length == 0) {
        mux_send(&inside->mux, MUX_ALIVE, 0, 0);
        inside->next_answer = clock_after(ANSWER_INTERVAL);
    }
    return mux_receive(&inside->mux, bytes, (size_t)count);
}

static void serve(struct inside *inside, int signals)
{
    buf_add_text(&inside->mux.unsent, MUX_GREETING);
    usec_t deadline = clock_after(inside->allowed_silence);
    for (;;) {
        int ready = mux_step(&inside->mux, signals, deadline);
        if (ready & MUX_BROKEN || (ready & MUX_INPUT && !take_input(inside)))
            return;
        if (ready & MUX_INPUT)
            deadline = clock_after(inside->allowed_silence);
        else if (clock_now() >= deadline)
            return;
        if (ready & MUX_OTHER)
            tend_children(inside, signals);
    }
}

int inside_main(inside_server *server)
{
    struct inside inside = {
        .server = server,
        .mux = {.in = STDIN_FILENO, .out = STDOUT_FILENO, .obey = obey, .context = &inside},
        .allowed_silence = SETUP_TIMEOUT,
    };
    AUTO_CLOSE int signals = protect_self();
    if (signals < 0 || tree_become_subreaper(NULL) < 0 ||
        getrlimit(RLIMIT_NOFILE, &inside.file_limit) < 0)
        return EXIT_FAILURE;
    mux_raise_file_limit();
    /* A shell that started this may go on to use the same stream. */
    int flags[] = {fcntl(STDIN_FILENO, F_GETFL), fcntl(STDOUT_FILENO, F_GETFL)};
    for (int fd = 0; fd <= STDOUT_FILENO; fd++) {
        fcntl(fd, F_SETFL, flags[fd] | O_NONBLOCK);
        fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    }
    serve(&inside, signals);
    for (int fd = 0; fd <= STDOUT_FILENO; fd++)
        fcntl(fd, F_SETFL, flags[fd]);
    mux_free(&inside.mux);
    free(inside.servers);
    /* When the first process exits, the kernel kills the others. */
    bool is_clear = inside.is_shared || getpid() == 1 || tree_clear(signals);
    return is_clear ? EXIT_SUCCESS : EXIT_FAILURE;
}

void inside_idle(void)
{
    int signals = protect_self();
    for (struct inside inside = {0};; tend_children(&inside, signals))
        fd_wait(signals, POLLIN, NEVER);
}

void inside_make_folders(char *const *folders)
{
    for (; *folders; folders++) {
        AUTO_FREE char *parent = path_parent(*folders);
        mkdir(parent, 0755);
        if (mkdir(*folders, 0700) == 0)
            chmod(*folders, 01777);
    }
}

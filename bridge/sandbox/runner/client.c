#include "bridge/sandbox/runner/client.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/sandbox/inside/link.h"
#include "bridge/sandbox/runner/become.h"
#include "bridge/sandbox/runner/relay.h"
#include "bridge/sandbox/runner/runner.h"
#include "helper/base/fd.h"
#include "helper/tree/tree.h"

#define KILL_TIMEOUT (TREE_KILL_TIMEOUT + 2 * SECOND)
#define SEARCH_TIMEOUT (5 * SECOND)

/* For the output of a command that was killed, whose reader may have stalled. */
#define LAST_OUTPUT_TIMEOUT (500 * MILLISECOND)

struct client {
    const struct sandbox *sandbox;
    struct runner_job job;
    struct relay relays[CHANNEL_CONTROL];
    int control;
    int requests;
    struct buf partial;
    struct runner_report report;
    bool has_report;
    bool is_ending;
    bool has_released;
    usec_t deadline; /* NEVER until it is being killed */
};

static struct winsize terminal_size(void)
{
    struct winsize size;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
            return size;
    return (struct winsize){.ws_row = 24, .ws_col = 80};
}

/* A tool starts no program, so it can do with sockets. On this machine a command gets the caller's
 * own streams, but for those whose reader would wait for a daemon to close them. */
static bool is_direct(const struct sandbox *sandbox, const struct sandbox_command *command, int fd)
{
    struct stat status;
    if (command->has_terminal)
        return false;
    if (command->is_tool || sandbox->link)
        return command->is_tool;
    return fd == STDIN_FILENO ||
           (fstat(fd, &status) == 0 && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode));
}

static bool is_relayed(const struct client *client, int stream)
{
    return client->sandbox->link || stream == CHANNEL_CONTROL || !client->job.is_direct[stream];
}

static int fork_runner(const struct client *client, int *channels, struct error *error)
{
    int theirs[CHANNEL_COUNT];
    for (int i = 0; i < CHANNEL_COUNT; i++) {
        int pair[2] = {-1, -1};
        if (!is_relayed(client, i))
            pair[1] = fd_copy(i);
        else
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
        if (pair[1] < 0)
            return error_from_errno(error, "cannot make the command's streams");
        channels[i] = pair[0];
        theirs[i] = pair[1];
    }
    pid_t runner = fork();
    if (runner < 0)
        return error_from_errno(error, "cannot start a process");
    if (runner == 0) {
        become_close_own(theirs, CHANNEL_COUNT);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            fd_nullify(fd);
        tree_become_subreaper(NULL);
        prctl(PR_SET_NAME, RUNNER_NAME);
        _exit(runner_main(theirs, CHANNEL_COUNT));
    }
    for (int i = 0; i < CHANNEL_COUNT; i++)
        close(theirs[i]);
    return 0;
}

static int start(struct client *client, struct error *error)
{
    const struct link *link = client->sandbox->link;
    int channels[CHANNEL_COUNT] = {-1, -1, -1, -1};
    int result = link ? link_open(link, channels, CHANNEL_COUNT, error)
                      : fork_runner(client, channels, error);
    if (result < 0)
        return result;
    client->control = channels[CHANNEL_CONTROL];
    job_send(client->control, &client->job);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (channels[fd] >= 0 && fd == STDIN_FILENO)
            relay_open(&client->relays[fd], fd_copy(fd), channels[fd], false);
        else if (channels[fd] >= 0)
            relay_open(&client->relays[fd], channels[fd], fd_copy(fd), true);
    }
    return 0;
}

static void send_request(const struct client *client, struct runner_request request)
{
    send(client->control, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_request(void *context, int events)
{
    (void)events;
    struct client *client = context;
    struct runner_request request;
    if (!request_receive(client->requests, &request) || request.type == REQUEST_KILL) {
        request = (struct runner_request){.type = REQUEST_KILL};
        fd_close(&client->requests);
        client->deadline = clock_after(client->control < 0 ? LAST_OUTPUT_TIMEOUT : KILL_TIMEOUT);
    }
    if (request.type == REQUEST_RESIZE)
        request.size = terminal_size();
    if (client->has_released)
        return;
    client->is_ending |= request.type == REQUEST_END || request.type == REQUEST_KILL;
    send_request(client, request);
}

static void on_report(void *context, int events)
{
    (void)events;
    struct client *client = context;
    int result = report_receive(client->control, &client->partial, &client->report);
    client->has_report |= result > 0;
    if (result >= 0)
        return;
    fd_close(&client->control);
    /* Without its runner, a command's direct streams might never end. */
    if (client->deadline != NEVER || !client->report.has_ended)
        client->deadline = clock_after(LAST_OUTPUT_TIMEOUT);
}

/* A tool's stdout may be the very socket that is its stdin, which closing would not end. */
static bool settle(struct client *client, int fd)
{
    bool was_open = client->relays[fd].outlet.fd >= 0;
    bool is_done = relay_settle(&client->relays[fd]);
    if (was_open && is_done && fd == STDOUT_FILENO && client->job.is_direct[fd])
        shutdown(fd, SHUT_WR);
    return is_done;
}

static void dispose_of_leftovers(struct client *client)
{
    client->is_ending = client->job.command.leaves_nothing;
    client->has_released = !client->is_ending;
    if (client->is_ending)
        client->deadline = clock_after(KILL_TIMEOUT);
    send_request(client, (struct runner_request){.type = client->is_ending ? REQUEST_KILL
                                                                           : REQUEST_RELEASE});
}

static void attend(struct client *client)
{
    for (bool has_all_output = false; client->control >= 0 || !has_all_output;) {
        struct loop loop = {0};
        loop_watch(&loop, client->requests, POLLIN, on_request, client);
        loop_watch(&loop, client->control, POLLIN, on_report, client);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            relay_watch(&client->relays[fd], &loop);
        loop_turn(&loop, client->deadline);
        settle(client, STDIN_FILENO);
        has_all_output = settle(client, STDOUT_FILENO);
        has_all_output = settle(client, STDERR_FILENO) && has_all_output;
        if (clock_now() >= client->deadline)
            return;
        if (has_all_output && client->report.has_ended && !client->is_ending &&
            !client->has_released)
            dispose_of_leftovers(client);
    }
}

static bool has_lost_output(const struct client *client)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (client->relays[fd].outlet.lost_output || client->relays[fd].outlet.fd >= 0)
            return true;
    return false;
}

/* Has another runner look for the command's processes, and kill them. */
static enum sandbox_presence search(const struct client *client)
{
    struct runner_job job = {.command = client->job.command, .only_kills = true};
    struct runner_report report = {0};
    AUTO_BUF partial = {0};
    int channels[CHANNEL_COUNT] = {-1, -1, -1, -1};
    if (!client->sandbox->link ||
        link_open(client->sandbox->link, channels, CHANNEL_COUNT, &(struct error){0}) < 0)
        return SANDBOX_UNKNOWN;
    int control = channels[CHANNEL_CONTROL];
    int result = job_send(control, &job);
    for (usec_t deadline = clock_after(SEARCH_TIMEOUT);
         result == 0 && fd_wait(control, POLLIN, deadline);)
        result = report_receive(control, &partial, &report);
    for (int i = 0; i < CHANNEL_COUNT; i++)
        close(channels[i]);
    return result <= 0 ? SANDBOX_UNKNOWN : report.has_leftovers ? SANDBOX_THERE : SANDBOX_SAID_GONE;
}

static int conclude(const struct client *client, struct command_outcome *outcome,
                    struct error *error)
{
    const struct runner_report *report = &client->report;
    const struct link *link = client->sandbox->link;
    bool is_left = !report->has_ended || report->has_leftovers;
    outcome->lost_runner = !report->has_ended;
    if (outcome->lost_runner || (is_left && client->is_ending))
        outcome->presence = search(client);
    else
        outcome->presence = is_left ? SANDBOX_THERE : SANDBOX_GONE;
    error_set(&outcome->why, EBUSY, "%s",
              outcome->presence == SANDBOX_THERE ? "some of its processes are still in the sandbox"
                                                 : "custody in the sandbox did not answer");
    if (link_is_lost(link, error))
        return -SANDBOX_LOST;
    if (!client->has_report && !client->is_ending) {
        outcome->presence = outcome->presence == SANDBOX_THERE ? SANDBOX_THERE : SANDBOX_GONE;
        return error_set(error, EAGAIN,
                         "cannot start a process in the sandbox, which may be at its --pids limit");
    }
    if (!report->has_ended)
        return 128 + SIGKILL;
    *(report->status < 0 ? error : &outcome->cut_off) = report->problem;
    outcome->usage = (struct sandbox_usage){report->status >= 0, report->cpu,  report->largest,
                                            report->sampled,     report->wall, report->oom_kills};
    return sandbox_status(report->status, has_lost_output(client));
}

int client_run(const struct sandbox *sandbox, const struct sandbox_command *command, int requests,
               struct command_outcome *outcome, struct error *error)
{
    struct client client = {
        .sandbox = sandbox,
        .job = {.command = *command,
                .default_user = sandbox->default_user,
                .default_directory = sandbox->default_directory,
                .merges_streams = !command->has_terminal && fd_outputs_are_one(),
                .sandbox_stays = !sandbox->only_command || sandbox->role == SANDBOX_SHARED,
                .size = terminal_size()},
        .relays = {RELAY_UNUSED, RELAY_UNUSED, RELAY_UNUSED},
        .control = -1,
        .requests = requests,
        .deadline = NEVER,
    };
    if (!sandbox->link)
        client.job.command.command_tag = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        client.job.is_direct[fd] = is_direct(sandbox, command, fd);
    int status = start(&client, error);
    if (status == 0) {
        attend(&client);
        status = conclude(&client, outcome, error);
    } else {
        outcome->presence = SANDBOX_GONE;
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        relay_close(&client.relays[fd]);
    fd_close(&client.control);
    buf_free(&client.partial);
    return status;
}

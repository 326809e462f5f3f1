#include "supervisor/ready/wrapped.h"

#include "helper/base/fd.h"
#include "supervisor/ready/port.h"
#include "supervisor/run/launch.h"

/* For the wrapper to start the server again, or to exit with a status of its own. */
#define RESTART_TIMEOUT (2 * SECOND)
#define RESTART_INTERVAL (100 * MILLISECOND)

void wrapped_server_forget(struct wrapped_server *server)
{
    fd_close(&server->fd);
    *server = (struct wrapped_server){.fd = -1};
}

static void note_death(void *context, int events)
{
    (void)events;
    struct wrapped_server *server = context;
    fd_close(&server->fd);
    server->give_up_at = clock_after(RESTART_TIMEOUT);
}

void wrapped_server_follow(struct wrapped_server *server, struct ready_check *check)
{
    wrapped_server_forget(server);
    if (!check || check->pid <= 0 || check->pid == check->run->shared->command.pid ||
        !(check->port || check->kind == &ready_socket_kind))
        return;
    server->check = check;
    if (process_read(check->pid, &server->process) == 0)
        server->fd = process_watch(&server->process);
    else
        server->process = (struct process){.pid = check->pid};
    if (server->fd < 0 && process_wait(&server->process, 0))
        note_death(server, 0);
}

static bool is_in_use(const struct wrapped_server *server)
{
    if (!server->check)
        return false;
    enum phase phase = server->check->run->shared->life.phase;
    return phase == PHASE_HOLDING || phase == PHASE_RUN_EXEC || phase == PHASE_EXEC_LINGERING;
}

usec_t wrapped_server_watch(struct wrapped_server *server, struct loop *loop)
{
    if (!is_in_use(server))
        return NEVER;
    if (server->fd >= 0)
        loop_watch(loop, server->fd, POLLIN, note_death, server);
    return server->give_up_at ? server->look_at : NEVER;
}

void wrapped_server_advance(struct wrapped_server *server)
{
    if (!is_in_use(server) || !server->give_up_at || clock_now() < server->look_at)
        return;
    server->look_at = clock_after(RESTART_INTERVAL);
    if (ready_find_listener_again(server->check)) {
        wrapped_server_follow(server, server->check);
    } else if (clock_now() >= server->give_up_at) {
        /* With no parent, it is not one whose status the keeper waits for. */
        server->process.parent = 0;
        launch_adopt(server->check->run, &server->process);
        wrapped_server_forget(server);
    }
}

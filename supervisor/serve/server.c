/* custody serve: reads requests, and passes orders and events between the client and its runs. */

#include "supervisor/serve/server.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "helper/stream/say.h"
#include "supervisor/run/keeper_socket.h"
#include "supervisor/run/lifecycle.h"
#include "supervisor/run/owner.h"
#include "supervisor/serve/sessions.h"
#include "teardown/resource/masking.h"

#define BACKLOG_LIMIT ((size_t)1 << 20)
#define CLIENT_TIMEOUT (5 * SECOND)

enum {
    WATCH_INPUT,
    WATCH_OUTPUT,
    WATCH_SIGNALS,
    WATCH_OWNER,
    WATCH_SESSIONS,
};

struct server {
    struct sessions sessions;
    struct lines requests;
    struct owner owner;
    int signals;
};

static void give_order(struct session *session, const struct request *request)
{
    struct message order = {.type = MESSAGE_STOP};
    if (request->op == OP_CANCEL)
        order = (struct message){session->cancelled ? MESSAGE_HURRY : MESSAGE_END, SIGTERM, false};
    else if (request->op == OP_SIGNAL)
        order = (struct message){MESSAGE_FORWARD, request->signal, false};
    else if (request->op == OP_TAIL)
        order.type = MESSAGE_TAIL;
    session->cancelled = session->cancelled || request->op == OP_CANCEL;
    session_give_order(session, order);
}

static void begin(struct sessions *sessions, struct request *request)
{
    struct error error;
    if (request_read_details(request, &error) == 0 &&
        sessions_start(sessions, request, &error) == 0)
        return;
    AUTO_BUF masked = {0};
    request_mask(request, error.text, &masked);
    sessions_send_error(sessions, request->id, "refused", buf_text(&masked), true);
}

static void on_request(void *context, enum line_status status, const char *line, size_t length)
{
    struct sessions *sessions = context;
    AUTO_REQUEST request = {0};
    struct error error;
    if (status == LINE_OK && strspn(line, " \t") == length)
        return;
    if (status != LINE_OK)
        error_set(&error, EINVAL, "the line is %s",
                  status == LINE_TOO_LONG ? "longer than 4 MiB" : "not UTF-8");
    if (status != LINE_OK || request_parse(&request, line, length, &error) < 0) {
        sessions_send_error(sessions, request.id, "malformed", error.text, false);
        return;
    }
    struct session *session = sessions_find(sessions, request.id);
    bool begins = request.op == OP_START || request.op == OP_RETRY;
    if (begins && session)
        sessions_send_error(sessions, request.id, "id_in_use", "a run has that id", false);
    else if (begins)
        begin(sessions, &request);
    else if (session)
        give_order(session, &request);
    else
        sessions_send_error(sessions, request.id, "unknown_id", "no run has that id", false);
}

static void read_requests(struct server *server, bool has_room)
{
    static char bytes[65536];
    ssize_t count = has_room ? fd_read(STDIN_FILENO, bytes, sizeof bytes) : 0;
    if (count > 0) {
        lines_feed(&server->requests, bytes, (size_t)count);
    } else if (count != -EAGAIN) {
        lines_finish(&server->requests);
        sessions_wind_up(&server->sessions);
    }
}

static void read_signals(struct server *server)
{
    struct signalfd_siginfo signal;
    while (signals_read(server->signals, &signal)) {
        if (signal.ssi_signo == SIGCHLD)
            sessions_reap(&server->sessions);
        else if (keeper_socket_interpret(&(struct requests){0}, &signal).type == MESSAGE_END)
            sessions_close(&server->sessions);
    }
}

static void turn(struct server *server)
{
    struct sessions *sessions = &server->sessions;
    struct outlet *client = &sessions->client;
    size_t count = sessions->count;
    bool has_room = client->pending.length <= BACKLOG_LIMIT;
    AUTO_FREE struct pollfd *watched = memory_resize(NULL, WATCH_SESSIONS + count, sizeof *watched);
    watched[WATCH_INPUT] =
        (struct pollfd){sessions->closing ? -1 : STDIN_FILENO, has_room ? POLLIN : POLLRDHUP, 0};
    watched[WATCH_OUTPUT] = (struct pollfd){client->fd, client->pending.length ? POLLOUT : 0, 0};
    watched[WATCH_SIGNALS] = (struct pollfd){server->signals, POLLIN, 0};
    watched[WATCH_OWNER] = (struct pollfd){server->owner.fd, POLLIN, 0};
    for (size_t i = 0; i < count; i++) {
        const struct session *session = sessions->items[i];
        watched[WATCH_SESSIONS + i] = (struct pollfd){
            session->channel, session->orders.length ? POLLIN | POLLOUT : POLLIN, 0};
    }
    poll(watched, WATCH_SESSIONS + count, clock_poll_timeout(owner_next_look(&server->owner)));

    for (size_t i = 0; i < count; i++)
        if (watched[WATCH_SESSIONS + i].revents)
            sessions_receive(sessions, sessions->items[i]);
    if (watched[WATCH_INPUT].revents)
        read_requests(server, has_room);
    if (watched[WATCH_SIGNALS].revents)
        read_signals(server);
    outlet_flush(client);
    if (client->fd >= 0 && (watched[WATCH_OUTPUT].revents & (POLLERR | POLLHUP)))
        outlet_break(client, EPIPE);
    bool owner_may_be_gone = server->owner.fd < 0 || watched[WATCH_OWNER].revents;
    if (client->failure || (owner_may_be_gone && owner_has_ended(&server->owner)))
        sessions_close(sessions);
    sessions_tidy(sessions);
}

static int open_server(struct server *server, const struct options *options, struct error *error)
{
    struct sessions *sessions = &server->sessions;
    if (process_check_proc(error) < 0 ||
        (options->owner && owner_find(&server->owner, options->owner, error) < 0))
        return -EINVAL;
    server->signals = signals_capture(error);
    if (server->signals < 0)
        return server->signals;
    if (getrlimit(RLIMIT_NOFILE, &sessions->open_files) < 0 ||
        outlet_open(&sessions->client, STDOUT_FILENO) < 0)
        return error_from_errno(error, "cannot use stdout");
    rlim_t most = sessions->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    buf_format(&sessions->client.pending,
               "{\"event\":\"hello\",\"protocol\":%d,\"version\":\"" CUSTODY_VERSION "\"}\n",
               PROTOCOL_VERSION);
    return 0;
}

int command_serve(const struct options *options)
{
    struct error error;
    struct server server = {.sessions.client = OUTLET_CLOSED, .owner = NO_OWNER};
    struct sessions *sessions = &server.sessions;
    server.requests =
        (struct lines){.limit = REQUEST_MAX_BYTES, .handler = on_request, .context = sessions};
    if (open_server(&server, options, &error) < 0) {
        say(own_secrets(), "%s", error.text);
        return EXIT_USAGE;
    }
    while (!sessions->closing || sessions->count > 0)
        turn(&server);

    while (sessions->client.pending.length > 0 &&
           fd_wait(sessions->client.fd, POLLOUT, clock_after(CLIENT_TIMEOUT)))
        outlet_flush(&sessions->client);
    outlet_close(&sessions->client);
    lines_free(&server.requests);
    free(sessions->items);
    return sessions->unverified ? EXIT_UNVERIFIED : EXIT_SUCCESS;
}

#include "supervisor/serve/sessions.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/serve/worker.h"

struct session *sessions_find(const struct sessions *sessions, const char *id)
{
    for (size_t i = 0; i < sessions->count; i++)
        if (text_equal(sessions->items[i]->id, id))
            return sessions->items[i];
    return NULL;
}

static int fork_worker(struct sessions *sessions, struct request *request, bool is_rescue,
                       struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int own = ends[0];
    pid_t worker = fork();
    if (worker == 0) {
        setrlimit(RLIMIT_NOFILE, &sessions->open_files);
        worker_run(request, ends[1], is_rescue);
    }
    fd_close(&ends[1]);
    if (worker < 0)
        return error_from_errno(error, "cannot start a process");

    struct session *session = memory_new(sizeof *session);
    *session =
        (struct session){.id = text_copy(request->id), .channel = fd_take(&own), .worker = worker};
    sessions->items = memory_grow(sessions->items, sessions->count, sizeof(struct session *));
    sessions->items[sessions->count++] = session;
    return 0;
}

int sessions_start(struct sessions *sessions, struct request *request, struct error *error)
{
    AUTO_NUMBERS handed_over = {0};
    if (sessions->count >= SESSIONS_MAX)
        return error_set(error, EMFILE, "the server holds %d runs already", SESSIONS_MAX);
    if (worker_descriptors(request, &handed_over, error) < 0 ||
        fork_worker(sessions, request, false, error) < 0)
        return -EINVAL;
    for (size_t i = 0; i < handed_over.count; i++)
        close(handed_over.items[i]);
    return 0;
}

void sessions_send_error(struct sessions *sessions, const char *id, const char *code,
                         const char *message, bool is_final)
{
    struct json_writer writer = {.out = &sessions->client.pending};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "event", "error");
    json_put_text(&writer, "id", id);
    channel_put_error(&writer, code, message, is_final);
    json_end_object(&writer);
    buf_add_byte(writer.out, '\n');
}

/* The channel ended without a last event, so front and keeper were both killed. */
static void rescue(struct sessions *sessions, struct session *session)
{
    AUTO_BUF line = {0};
    struct json_writer writer = {.out = &line};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "op", "retry");
    json_put_text(&writer, "id", session->id);
    json_put_text(&writer, "run", session->run);
    json_end_object(&writer);

    struct error error;
    AUTO_REQUEST request = {0};
    if (request_parse(&request, line.data, line.length, &error) < 0 ||
        request_read_details(&request, &error) < 0 ||
        fork_worker(sessions, &request, true, &error) < 0) {
        sessions_send_error(
            sessions, session->id, "lost",
            "custody's processes were killed (`custody sweep` finishes the release)", true);
        sessions->unverified = sessions->unverified || sessions->closing;
    }
    text_replace(&session->id, NULL);
}

static void pass_line_on(struct sessions *sessions, struct session *session)
{
    buf_add(&sessions->client.pending, session->line.text.data, session->line.text.length);
    AUTO_JSON *event = NULL;
    if (session->line.kind == PACKET_ACCEPTED &&
        json_parse(session->line.text.data, session->line.text.length, &event, NULL) == 0)
        text_replace(&session->run, text_copy(json_text(json_get(event, "run"))));
    if (session->line.kind == PACKET_FINAL || session->line.kind == PACKET_UNVERIFIED)
        text_replace(&session->id, NULL);
    if (session->line.kind == PACKET_UNVERIFIED && sessions->closing)
        sessions->unverified = true;
    buf_free(&session->line.text);
}

static void send_orders(struct session *session)
{
    const size_t size = sizeof(struct message);
    while (session->orders.length > 0 &&
           (send(session->channel, session->orders.data, size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 ||
            errno != EAGAIN))
        buf_consume(&session->orders, size);
}

void session_give_order(struct session *session, struct message order)
{
    for (size_t at = 0; at < session->orders.length; at += sizeof order)
        if (memcmp(session->orders.data + at, &order, sizeof order) == 0)
            return;
    buf_add(&session->orders, &order, sizeof order);
    send_orders(session);
}

void sessions_receive(struct sessions *sessions, struct session *session)
{
    send_orders(session);
    int received = channel_receive(session->channel, &session->line);
    if (received < 0)
        fd_close(&session->channel);
    if (received < 0 && session->id)
        rescue(sessions, session);
    else if (received > 0 && session->id)
        pass_line_on(sessions, session);
}

void sessions_reap(struct sessions *sessions)
{
    for (pid_t pid = 0; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < sessions->count; i++)
            if (sessions->items[i]->worker == pid)
                sessions->items[i]->worker = 0;
}

void sessions_tidy(struct sessions *sessions)
{
    for (size_t i = sessions->count; i > 0; i--) {
        struct session *session = sessions->items[i - 1];
        if (session->channel >= 0 || session->worker)
            continue;
        sessions->items[i - 1] = sessions->items[--sessions->count];
        free(session->run);
        buf_free(&session->line.text);
        buf_free(&session->orders);
        free(session);
    }
}

void sessions_wind_up(struct sessions *sessions)
{
    for (size_t i = 0; i < sessions->count; i++)
        if (sessions->items[i]->id)
            shutdown(sessions->items[i]->channel, SHUT_WR);
    sessions->closing = true;
}

void sessions_close(struct sessions *sessions)
{
    for (size_t i = 0; i < sessions->count && !sessions->abandoned; i++)
        shutdown(sessions->items[i]->channel, SHUT_WR);
    sessions->abandoned = true;
    sessions->closing = true;
}

/* The link, against a real inside that is a child of the test. */
#include <criterion/criterion.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/sandbox/inside/inside.h"
#include "bridge/sandbox/inside/intake.h"
#include "bridge/sandbox/inside/static_program.h"
#include "helper/base/fd.h"
#include "tests/unit/deadline.h"

#define TIMEOUT (30 * SECOND)

static struct link *tested;
static pid_t inside;
static int stream = -1;

static void finish(void)
{
    link_stop(&tested);
    fd_close(&stream);
    if (inside > 0 && kill(inside, SIGCONT) == 0)
        waitpid(inside, NULL, 0);
}

TestSuite(link, .fini = finish, .timeout = DEADLINE_SECONDS);

static void echo(int from, int to)
{
    static char bytes[65536];
    for (ssize_t length; (length = fd_read(from, bytes, sizeof bytes)) > 0;)
        fd_write_all(to, bytes, (size_t)length);
}

static int flood(int fd)
{
    static const char bytes[65536];
    int result = 0;
    while (result == 0)
        result = fd_write_all(fd, bytes, sizeof bytes);
    return result;
}

static pid_t leave_a_process(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        clock_pause(DEADLINE_SECONDS * SECOND);
        _exit(0);
    }
    return pid;
}

/* The first byte says what to do, and the answer is a number. */
static int serve(int *channels, size_t count)
{
    char job = 0;
    fd_read(channels[0], &job, 1);
    if (job == 's')
        kill(getpid(), SIGSTOP);
    if (job == 'e')
        echo(channels[0], channels[count - 1]);
    int answer = job == 'f' ? flood(channels[1]) : job == 'l' ? leave_a_process() : 1;
    fd_write_all(channels[0], &answer, sizeof answer);
    return 0;
}

static void start(struct link_stream settings)
{
    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    inside = fork();
    if (inside == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(pair[1], STDIN_FILENO);
        dup2(pair[1], STDOUT_FILENO);
        fd_close_others(NULL, 0, true);
        _exit(inside_main(serve));
    }
    close(pair[1]);
    struct error error;
    settings.fd = stream = pair[0];
    tested = link_start(&settings, -1, &error);
    cr_assert(tested, "%s", error.text);
}

static void begin(const char *job, int *channels, size_t count)
{
    cr_assert_eq(link_open(tested, channels, count, NULL), 0);
    cr_assert_eq(fd_write_all(channels[0], job, 1), 0);
}

static int answer_on(int channel)
{
    int answer = 0;
    cr_assert(fd_wait(channel, POLLIN, clock_after(TIMEOUT)));
    cr_assert_eq(recv(channel, &answer, sizeof answer, MSG_WAITALL), sizeof answer);
    return answer;
}

static int ask(const char *job)
{
    AUTO_CLOSE int channel = -1;
    begin(job, &channel, 1);
    return answer_on(channel);
}

static void await_inside(void)
{
    int status;
    cr_assert_eq(waitpid(inside, &status, 0), inside);
    inside = 0;
    cr_assert_eq(status, 0);
}

static void assert_lost(int channel, const char *reason)
{
    struct error why;
    cr_assert(fd_wait(channel, POLLIN, clock_after(TIMEOUT)));
    cr_assert(link_is_lost(tested, &why));
    cr_assert(why.code == ENOLINK && strstr(why.text, reason), "%s", why.text);
    cr_assert(fd_wait(tested->socket, 0, clock_after(TIMEOUT)));
    cr_assert_eq(link_open(tested, &channel, 1, &why), -ENOLINK);
    cr_assert(strstr(why.text, reason), "%s", why.text);
}

Test(link, carries_every_byte_past_a_channel_that_nobody_reads)
{
    static uint32_t sent[4 * MUX_WINDOW], received[COUNT_OF(sent) + 1];
    for (uint32_t i = 0; i < COUNT_OF(sent); i++)
        sent[i] = i;
    int stalled[2], echoed[2];
    start((struct link_stream){0});
    begin("f", stalled, 2);
    begin("e", echoed, 2);
    pid_t writer = fork();
    if (writer == 0)
        _exit(fd_write_all(echoed[0], sent, sizeof sent) || shutdown(echoed[0], SHUT_WR));
    cr_assert_eq(recv(echoed[1], received, sizeof received, MSG_WAITALL), sizeof sent);
    cr_assert_eq(memcmp(sent, received, sizeof sent), 0);
    cr_assert_eq(answer_on(echoed[0]), 1);
    waitpid(writer, NULL, 0);

    close(stalled[1]);
    cr_assert_eq(answer_on(stalled[0]), -EPIPE);
    signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(flood(stalled[0]), -EPIPE);
}

Test(link, uses_numbers_again_and_outlasts_signals)
{
    start((struct link_stream){0});
    for (int number = SIGHUP; number <= SIGTERM; number++)
        if (number != SIGKILL)
            kill(inside, number);
    for (int i = 0; i < 50; i++) {
        int channels[LINK_MAX_CHANNELS];
        begin(i % 2 ? "f" : "e", channels, COUNT_OF(channels));
        cr_assert_eq(ask("s"), 1);
        for (size_t k = 0; k < COUNT_OF(channels); k++)
            close(channels[k]);
    }
    cr_assert_not(link_is_lost(tested, NULL));
}

Test(link, the_end_of_the_stream_ends_what_runs_unless_it_is_shared)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int is_shared = 0; is_shared <= 1; is_shared++) {
        start((struct link_stream){.is_shared = is_shared});
        pid_t left = ask("l");
        cr_assert(left > 0 && kill(left, 0) == 0);
        fd_close(&stream);
        link_stop(&tested);
        await_inside();
        cr_assert_eq(kill(left, 0) == 0, is_shared);
        if (is_shared)
            kill(left, SIGKILL);
    }
}

Test(link, the_inside_ends_when_heartbeats_stop)
{
    start((struct link_stream){.heartbeat = 2 * SECOND});
    pid_t left = ask("l");
    cr_assert(left > 0 && kill(left, 0) == 0);
    kill(tested->pid, SIGSTOP);
    await_inside();
    cr_assert_eq(kill(left, 0), -1);
}

Test(link, is_lost_when_the_inside_is_killed)
{
    int channel;
    start((struct link_stream){0});
    begin("e", &channel, 1);
    cr_assert_not(link_is_lost(tested, NULL));
    kill(inside, SIGKILL);
    assert_lost(channel, "has ended");
}

Test(link, is_lost_when_the_inside_is_stopped)
{
    int channel;
    start((struct link_stream){.timeout = 2 * SECOND});
    begin("e", &channel, 1);
    kill(inside, SIGSTOP);
    assert_lost(channel, "has not answered for 2 s");
}

static struct error refusal_of(const char *bytes, size_t length, struct link_stream settings)
{
    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    fd_write_all(pair[1], bytes, length);
    if (length > 0)
        shutdown(pair[1], SHUT_WR);
    struct error error = {0};
    settings.fd = pair[0];
    tested = link_start(&settings, -1, &error);
    if (tested && fd_wait(tested->socket, POLLIN, clock_after(TIMEOUT)))
        link_is_lost(tested, &error);
    link_stop(&tested);
    close(pair[0]);
    close(pair[1]);
    return error;
}

#define REFUSES(bytes, expected, reason, ...)                                                      \
    do {                                                                                           \
        struct error error =                                                                       \
            refusal_of(bytes, sizeof(bytes) - 1, (struct link_stream){__VA_ARGS__});               \
        cr_expect(error.code == (expected) && strstr(error.text, reason), "%s", error.text);       \
    } while (0)

Test(link, says_why_the_inside_is_refused)
{
    REFUSES("\2\0\0\0\0\0\0\14bad\33format\r\n", ENOEXEC, "said: bad format",
            .has_docker_frames = true);
    REFUSES("custody inside 0.0.1\n", ENOEXEC, "is not version " CUSTODY_VERSION, 0);
    REFUSES("", ETIMEDOUT, "has not answered", .start_timeout = 20 * MILLISECOND);
    REFUSES("Welcome\n" MUX_GREETING, ENOLINK, "has ended", 0);
    REFUSES(MUX_GREETING "not a frame at all", ENOLINK, "would not send", 0);
}

Test(link, reads_only_a_whole_program)
{
    AUTO_BUF program = {0};
    setenv("CUSTODY_STATIC", "", 1);
    cr_assert_null(static_program_path());
    setenv("CUSTODY_STATIC", "/bin/sh", 1);
    AUTO_FREE char *path = static_program_path();
    cr_assert_eq(static_program_read(path, &program, NULL), 0);
    cr_assert_eq(memcmp(program.data, "\177ELF", 4), 0);
    cr_assert_eq(static_program_read("/etc/passwd", &program, NULL), -ENOEXEC);
}

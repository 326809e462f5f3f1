/* Each call of custody.h keeps what its declaration promises. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "tests/hosts/host.h"

SCENARIO(a_command_is_reported)
{
    custody_options *options = custody_options_new(NULL);
    custody_options_set(options, "env", "A=1");
    custody_options_set(options, "tmpdir", NULL);
    custody_options_set(options, "env", "B=2");
    custody_run *run = start(options, SHELL("echo $$ $CUSTODY_RUN >who; exit $((A + B))"));
    CHECK(custody_status(run) == -1 && !custody_receipt(run) && !custody_verified(run));
    CHECK(custody_wait(run, CUSTODY_RELEASED, FOREVER) == 0);
    CHECK(custody_step(run) == (CUSTODY_STARTED | CUSTODY_EXITED | CUSTODY_RELEASED));
    CHECK(custody_exit_code(run) == 3 && custody_exit_signal(run) == -1);
    CHECK(custody_status(run) == 3 && custody_verified(run) && !custody_reason(run));
    CHECK_HAS(custody_receipt(run), "directories");

    char who[64];
    snprintf(who, sizeof who, "%d %s\n", custody_pid(run), custody_id(run));
    CHECK_HAS(read_all(open("who", O_RDONLY)), who);
    CHECK(custody_cancel(run) == 0 && custody_signal(run, SIGTERM) == -ESRCH);
    finish(run);
}

SCENARIO(a_handshake_is_given_unmasked)
{
    custody_run *run = start_until(
        CUSTODY_HANDSHAKE, custody_options_new("helper"),
        ARGV("fake-helper", "--say", "{\"token\": \"caf\\u00e9-key\", \"port\": 80, \"x\": []}"));
    const char *token = custody_handshake_field(run, "token");
    CHECK(strcmp(custody_handshake_field(run, "port"), "80") == 0);
    CHECK(!custody_handshake_field(run, "x") && !custody_handshake_field(run, "y"));
    CHECK_HAS(custody_handshake(run), "\"port\"");
    CHECK(custody_wait(run, CUSTODY_EXITED, 1) == -ETIMEDOUT);
    CHECK(custody_release(run, FOREVER) == 0);
    CHECK(strcmp(token, "caf\xc3\xa9-key") == 0);
    CHECK_HAS(custody_receipt(run), "[redacted]");
    finish(run);
}

SCENARIO(a_server_is_held_and_its_death_is_told)
{
    custody_options *options = custody_options_new("helper");
    custody_options_set(options, "free-port", "PORT");
    custody_options_set(options, "ready", "log=^on {PORT}$");
    custody_options_set(options, "log", "server.log");
    custody_run *run =
        start_until(CUSTODY_HANDSHAKE, options, SHELL("echo on $PORT; exec sleep 600"));
    const char *tail;
    CHECK(custody_tail(run, FOREVER, &tail) == 0 && access("server.log", R_OK) == 0);
    CHECK_HAS(tail, custody_handshake_field(run, "port"));
    CHECK(custody_signal(run, SIGKILL) == 0 && custody_wait(run, CUSTODY_EXITED, FOREVER) == 0);
    CHECK(custody_release(run, FOREVER) == 0 && custody_status(run) == 1);
    CHECK_HAS(custody_message(run), tail);
    finish(run);
}

SCENARIO(a_stack_gives_each_services_handshake)
{
    FILE *file = fopen("s.yaml", "w");
    fputs("services: {db: {command: [fake-helper, --say, '{\"port\": 80}']}}", file);
    fclose(file);
    custody_run *run = start_until(CUSTODY_HANDSHAKE, custody_options_new("stack"), ARGV("s.yaml"));
    CHECK(strcmp(custody_handshake_field(run, "db.port"), "80") == 0);
    CHECK(!custody_handshake_field(run, "db.url") && !custody_handshake_field(run, "db"));
    CHECK(custody_release(run, FOREVER) == 0);
    finish(run);
}

/* Runs it to its end, and checks what it printed and why it failed. */
static void check_call(const char *command, const char *const *argv, const char *printed,
                       const char *failure)
{
    custody_options *options = custody_options_new(command);
    custody_options_set_stream(options, 1, CUSTODY_PIPE);
    custody_run *run = start(options, argv);
    CHECK_HAS(read_all(custody_take_stream(run, 1)), printed);
    CHECK(custody_wait(run, CUSTODY_RELEASED, FOREVER) == 0);
    CHECK((custody_status(run) == 0) == !failure && !custody_failure(run) == !failure);
    if (failure)
        CHECK_HAS(custody_failure(run), failure);
    finish(run);
}

SCENARIO(a_held_sandbox_takes_files_and_commands)
{
    custody_options *options = custody_options_new("sandbox");
    custody_options_set(options, "hold", NULL);
    custody_run *box = start_until(CUSTODY_HANDSHAKE, options, ARGV("local"));
    char id[32];
    char file[64];
    snprintf(id, sizeof id, "%s", custody_id(box));
    snprintf(file, sizeof file, "%s:made", id);
    check_call("cp", ARGV(file, "-"), "", "ENOENT");
    check_call("exec", ARGV(id, "sh", "-c", "echo word | tee made"), "word\n", NULL);
    check_call("cp", ARGV(file, "-"), "word\n", NULL);
    check_call("forward", ARGV(id, "8000"), "\n", NULL);
    finish(box);
    check_call("exec", ARGV(id, "true"), "", "ENOLINK");
}

SCENARIO(a_stage_that_is_skipped_is_an_error)
{
    custody_run *run = start(custody_options_new("helper"), SHELL("echo '{\"error\": \"full\"}'"));
    CHECK(custody_wait(run, CUSTODY_HANDSHAKE, FOREVER) == -ESRCH && custody_status(run) == 122);
    CHECK_HAS(custody_error(run), "full");
    finish(run);

    run = start(custody_options_new("run"), ARGV("no-such-command"));
    CHECK(custody_wait(run, CUSTODY_STARTED, FOREVER) == -ESRCH && custody_status(run) == 127);
    CHECK_HAS(custody_error(run), "no-such-command");
    finish(run);
}

static void check_refused(custody_options *options, const char *word, int code, const char *message)
{
    custody_run *run;
    int result = custody_start(options, ARGV("touch", word), &run);
    CHECK(result == 0 || result == -code);
    CHECK(custody_wait(run, CUSTODY_STARTED, FOREVER) == -code);
    CHECK(custody_step(run) == -code && custody_release(run, FOREVER) == -code);
    CHECK_HAS(custody_error(run), message);
    CHECK(!custody_receipt(run) && custody_pid(run) == -1 && access(word, F_OK) < 0);
    custody_run_free(run);
    custody_options_free(options);
}

static custody_options *with(const char *name, const char *value)
{
    custody_options *options = custody_options_new("run");
    custody_options_set(options, name, value);
    return options;
}

SCENARIO(bad_usage_starts_nothing)
{
    check_refused(with("timeot", "1"), "ran", EINVAL, "--timeot");
    check_refused(with("timeout", "soon"), "ran", EINVAL, "soon");
    check_refused(with("cwd", "\xff"), "ran", EILSEQ, "cwd");
    check_refused(with("quiet", NULL), "\xff", EILSEQ, "argv[1]");
    check_refused(with("keep-fd", "25"), "ran", EBADF, "25");
    check_refused(with("keep-fd", "1"), "ran", EINVAL, "streams");
    check_refused(custody_options_new("sweep"), "ran", EINVAL, "sweep");
    check_refused(NULL, "ran", ENOMEM, "memory");

    static char huge[5 << 20];
    memset(huge, 'x', sizeof huge - 1);
    check_refused(with("quiet", NULL), huge, E2BIG, "4 MiB");
}

SCENARIO(a_request_larger_than_the_socket_arrives)
{
    static char word[100000];
    memset(word, 'x', sizeof word - 1);
    custody_run *run = start_until(CUSTODY_RELEASED, custody_options_new("run"),
                                   ARGV("sh", "-c", "exit $#", word, word, word, word, word));
    CHECK(custody_status(run) == 4);
    finish(run);
}

SCENARIO(a_signal_begins_no_release)
{
    custody_run *run = start(custody_options_new("helper"),
                             ARGV("fake-helper", "--say", "{}", "--until", "USR1", "--exit", "7"));
    CHECK(custody_signal(run, SIGUSR1) == -EAGAIN);
    CHECK(custody_wait(run, CUSTODY_HANDSHAKE, FOREVER) == 0);
    CHECK(custody_signal(run, 0) == -EINVAL && custody_signal(run, SIGUSR1) == 0);
    CHECK(custody_wait(run, CUSTODY_EXITED, FOREVER) == 0 && custody_exit_code(run) == 7);
    CHECK(strcmp(read_all(open("events", O_RDONLY)), "USR1\n") == 0);
    finish(run);
}

SCENARIO(a_second_cancel_cuts_the_grace_short)
{
    custody_options *options = with("grace", "1h");
    custody_options_set_stream(options, STDOUT_FILENO, CUSTODY_PIPE);
    custody_run *run = start(options, SHELL("trap '' TERM; exec sleep 3600 >&-"));
    read_all(custody_take_stream(run, STDOUT_FILENO));
    CHECK(custody_cancel(run) == 0 && custody_release(run, 50) == -ETIMEDOUT);
    CHECK(custody_cancel(run) == 0 && custody_release(run, FOREVER) == 0);
    CHECK(custody_exit_signal(run) == SIGKILL && custody_exit_code(run) == -1);
    finish(run);
}

SCENARIO(the_tail_is_masked)
{
    custody_options *options = custody_options_new("run");
    custody_options_add_secret(options, "hunter2-hunter2");
    custody_run *run = start(options, SHELL("echo key hunter2-hunter2 >&2; exec sleep 3600"));
    const char *tail = "";
    while (!strchr(tail, '\n')) {
        int result = custody_tail(run, 0, &tail);
        CHECK(result == 0 || result == -ETIMEDOUT);
        if (result < 0)
            poll(&(struct pollfd){custody_fd(run), POLLIN, 0}, 1, FOREVER);
    }
    CHECK(strcmp(tail, "key [redacted]\n") == 0);
    CHECK(custody_release(run, FOREVER) == 0 && custody_tail(run, 0, &tail) == 0);
    CHECK(strcmp(tail, "key [redacted]\n") == 0);
    finish(run);
}

static int retry(const custody_options *options, const char *id)
{
    custody_run *run;
    CHECK(custody_retry(options, id, &run) == 0);
    int result = custody_release(run, FOREVER);
    CHECK(result == -ENOENT || strcmp(custody_id(run), id) == 0);
    custody_run_free(run);
    return result;
}

SCENARIO(an_unverified_release_is_retried)
{
    custody_options *options = with("cleanup", "test -e mended");
    custody_run *run;
    CHECK(custody_start(options, ARGV("true"), &run) == 0);
    CHECK(custody_release(run, FOREVER) == -EBUSY);
    CHECK(!custody_verified(run) && custody_status(run) == 123 && custody_reason(run));
    CHECK_HAS(custody_error(run), "remedy");
    CHECK(retry(options, custody_id(run)) == -EBUSY);
    close(creat("mended", 0600));
    CHECK(retry(options, custody_id(run)) == 0);
    CHECK(retry(options, custody_id(run)) == -ENOENT);
    custody_run_free(run);
    custody_options_free(options);
}

SCENARIO(freeing_waits_for_the_release)
{
    custody_run_free(hold_marks());
    CHECK(!is_alive("a") && !is_alive("daemon"));
}

SCENARIO(a_killed_server_is_reported)
{
    custody_run *run = hold_marks();
    CHECK(kill(only_child(), SIGKILL) == 0);
    CHECK(custody_wait(run, CUSTODY_RELEASED, FOREVER) == -EOWNERDEAD);
    CHECK_HAS(custody_error(run), "custody sweep");
    custody_run_free(run);
}

/* Leaves the folder, runs `true` with the program named if one is, and prints how that went. */
SCENARIO(try_program)
{
    CHECK(chdir("/") == 0);
    custody_options *options = custody_options_new("run");
    custody_options_set_program(options, arguments[0]);
    custody_run *run;
    custody_start(options, ARGV("true"), &run);
    int result = custody_release(run, FOREVER);
    printf("%s: %s\n", strerror(-result), result < 0 ? custody_error(run) : "");
    custody_run_free(run);
    custody_options_free(options);
}

/* The library leaves its host as it found it, whatever the host does. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/hosts/host.h"

static void hold_and_release(void)
{
    custody_run *run = hold_marks();
    CHECK(custody_release(run, FOREVER) == 0 && custody_exit_code(run) == 0);
    CHECK(!is_alive("a") && !is_alive("daemon"));
    custody_run_free(run);
}

static void check_exit(pid_t child, int code)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == code);
}

SCENARIO(sigchld_is_ignored)
{
    signal(SIGCHLD, SIG_IGN);
    hold_and_release();
    CHECK(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

static pid_t fork_zombie(void)
{
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        _exit(7);
    }
    siginfo_t info;
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
    return child;
}

SCENARIO(the_hosts_children_are_not_reaped)
{
    pid_t child = fork_zombie();
    hold_and_release();
    check_exit(child, 7);
}

/* Releases the run, and reaps its server as a host's own wait() would. Returns the server's pid. */
static pid_t take_server_away(custody_run *run)
{
    pid_t server = only_child();
    CHECK(custody_release(run, FOREVER) == 0);
    CHECK(kill(server, SIGTERM) == 0 && wait(NULL) == server);
    return server;
}

/* For a PID namespace of its own, where nothing else takes pids. */
SCENARIO(the_servers_pid_is_reused)
{
    custody_run *run = hold_marks();
    pid_t server = take_server_away(run);
    /* Start times are in clock ticks, and a real wrap of the pids takes many. */
    poll(NULL, 0, 2000 / (int)sysconf(_SC_CLK_TCK));
    int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    CHECK(dprintf(last, "%d", server - 1) > 0 && close(last) == 0);
    CHECK(fork_zombie() == server);
    custody_run_free(run);
    check_exit(server, 7);
}

SCENARIO(the_host_reaps_first)
{
    custody_run *run = hold_marks();
    take_server_away(run);
    finish(run);
}

SCENARIO(a_forked_child_cannot_end_a_run)
{
    custody_run *run = hold_marks();
    pid_t child = fork();
    if (child == 0) {
        int fd = custody_fd(run);
        CHECK(custody_release(run, FOREVER) == -ECHILD && custody_cancel(run) == -ECHILD);
        CHECK(custody_step(run) == -ECHILD && custody_signal(run, SIGKILL) == -ECHILD);
        custody_run_free(run);
        CHECK(fcntl(fd, F_GETFD) >= 0);
        finish(start(custody_options_new("run"), ARGV("true")));
        _exit(0);
    }
    check_exit(child, 0);
    const char *tail;
    CHECK(custody_tail(run, FOREVER, &tail) == 0 && is_alive("a"));
    CHECK(custody_step(run) == (CUSTODY_STARTED | CUSTODY_HANDSHAKE));
    finish(run);
}

/* Holds a helper that runs each argument, and forks a child that has all the descriptors. Prints
 * that child's pid, and waits to be killed. */
SCENARIO(hold_and_fork)
{
    for (; *arguments; arguments++) {
        custody_options *options = custody_options_new("helper");
        if (getenv("TAG"))
            custody_options_set(options, "docker-name", "{name}");
        start_until(CUSTODY_HANDSHAKE, options, SHELL(*arguments));
    }
    pid_t child = fork();
    if (child > 0)
        dprintf(STDOUT_FILENO, "%d\n", child);
    pause();
}

SCENARIO(sigpipe_is_not_raised)
{
    custody_run *run = hold_marks();
    pid_t server = only_child();
    CHECK(kill(server, SIGKILL) == 0 && waitpid(server, NULL, 0) == server);
    CHECK(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    CHECK(custody_release(run, FOREVER) == -EOWNERDEAD);
    custody_run_free(run);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* The mask, dispositions, environment and umask, as text to be freed. */
static char *describe_host(void)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    const char *status = read_all(open("/proc/thread-self/status", O_RDONLY));
    for (const char *const *key = ARGV("SigBlk", "SigIgn", "SigCgt", "Umask"); *key; key++)
        fprintf(out, "%.*s\n", (int)strcspn(strstr(status, *key), "\n"), strstr(status, *key));
    for (char **variable = environ; *variable; variable++)
        fprintf(out, "%s\n", *variable);
    fclose(out);
    return text;
}

SCENARIO(signal_state_and_environment_stay_with_the_host)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGINT, SIG_IGN);
    signal(SIGUSR1, do_nothing);
    char *before = describe_host();

    custody_options *options = custody_options_new("run");
    custody_options_set_stream(options, STDOUT_FILENO, CUSTODY_PIPE);
    custody_run *run = start(options, ARGV("cat", "/proc/self/status"));
    const char *seen = read_all(custody_take_stream(run, STDOUT_FILENO));
    CHECK_HAS(seen, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
    CHECK(getpgid(only_child()) == only_child());
    finish(run);

    char *after = describe_host();
    CHECK(strcmp(before, after) == 0);
    free(before);
    free(after);
}

SCENARIO(a_run_gets_the_present_environment_and_directory)
{
    CHECK(setenv("LATE", "5", 1) == 0 && chdir("/proc") == 0);
    custody_run *run =
        start_until(CUSTODY_EXITED, custody_options_new("run"), SHELL("cd self && exit $LATE"));
    CHECK(custody_exit_code(run) == 5);
    finish(run);
}

SCENARIO(signals_do_not_interrupt)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    hold_and_release();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void *run_while_cancelled(void *finished)
{
    pthread_cancel(pthread_self());
    finish(start(custody_options_new("run"), ARGV("true")));
    *(bool *)finished = true;
    return NULL;
}

SCENARIO(no_call_is_a_cancellation_point)
{
    pthread_t thread;
    bool finished = false;
    CHECK(pthread_create(&thread, NULL, run_while_cancelled, &finished) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && finished);
}

/* Allows one more descriptor each time, until a start succeeds. */
SCENARIO(descriptors_run_out)
{
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    custody_options *options = custody_options_new("run");
    custody_options_set_stream(options, STDOUT_FILENO, CUSTODY_PIPE);
    int result = -1;
    for (rlim_t limit = STDERR_FILENO + 1; result < 0; limit++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, usual.rlim_max});
        custody_run *run;
        result = custody_start(options, ARGV("true"), &run);
        CHECK(limit < 64 && (result == 0 || *custody_error(run)));
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){STDERR_FILENO + 1, usual.rlim_max});
        custody_run_free(run);
        CHECK(!has_children());
    }
    setrlimit(RLIMIT_NOFILE, &usual);
    custody_options_free(options);
}

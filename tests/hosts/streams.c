/* Giving and taking the command's descriptors. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "tests/hosts/host.h"

static custody_options *with_streams(int input, int output, int errors)
{
    custody_options *options = custody_options_new("run");
    custody_options_set_stream(options, STDIN_FILENO, input);
    custody_options_set_stream(options, STDOUT_FILENO, output);
    custody_options_set_stream(options, STDERR_FILENO, errors);
    return options;
}

static void check_echo(custody_run *run)
{
    int input = custody_take_stream(run, STDIN_FILENO);
    CHECK(input > STDERR_FILENO && fcntl(input, F_GETFD) == FD_CLOEXEC);
    CHECK(custody_take_stream(run, STDIN_FILENO) == -EBADF);
    CHECK(write(input, "ping\n", 5) == 5 && close(input) == 0);
    CHECK(strcmp(read_all(custody_take_stream(run, STDOUT_FILENO)), "ping\n") == 0);
}

SCENARIO(pipes_are_taken)
{
    custody_run *run =
        start(with_streams(CUSTODY_PIPE, CUSTODY_PIPE, CUSTODY_PIPE), SHELL("echo log >&2; cat"));
    check_echo(run);
    CHECK(strcmp(read_all(custody_take_stream(run, STDERR_FILENO)), "log\n") == 0);
    finish(run);
}

SCENARIO(pipes_that_are_not_taken_are_closed)
{
    finish(start(with_streams(CUSTODY_PIPE, CUSTODY_PIPE, CUSTODY_PIPE), ARGV("yes")));
}

SCENARIO(one_socket_is_given_twice)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    custody_run *run = start(with_streams(pair[1], pair[1], CUSTODY_NULL), ARGV("cat"));
    CHECK(close(pair[1]) == 0);
    CHECK(write(pair[0], "ping\n", 5) == 5 && shutdown(pair[0], SHUT_WR) == 0);
    CHECK(strcmp(read_all(pair[0]), "ping\n") == 0);
    finish(run);
}

/* The command copies the host's stdin to the host's stderr, and says `log` on its stdout. */
SCENARIO(streams_are_inherited_and_swapped)
{
    finish(start_until(CUSTODY_RELEASED,
                       with_streams(CUSTODY_INHERIT, STDERR_FILENO, STDOUT_FILENO),
                       SHELL("echo log >&2; cat")));
}

/* More than a pipe holds, so that custody still has some when the run is released. */
SCENARIO(a_late_reader_loses_nothing)
{
    custody_run *run =
        start_until(CUSTODY_RELEASED, with_streams(CUSTODY_NULL, CUSTODY_NULL, CUSTODY_PIPE),
                    SHELL("yes | head -c 100000 >&2"));
    /* A server that had been told to end would give up on the reader, and exit, in a second. */
    CHECK(poll(&(struct pollfd){custody_fd(run), POLLIN, 0}, 1, 1500) == 0);
    CHECK(strlen(read_all(custody_take_stream(run, STDERR_FILENO))) == 100000);
    finish(run);
}

SCENARIO(only_kept_descriptors_are_passed_on)
{
    int first = creat("first", 0600);
    int second = creat("second", 0600);
    int unasked[] = {dup(first), fcntl(first, F_DUPFD, 8), fcntl(first, F_DUPFD, 40)};
    CHECK(first == 3 && second == 4);
    custody_options *options = with_streams(CUSTODY_NULL, CUSTODY_PIPE, CUSTODY_NULL);
    custody_options_keep_fd(options, first, second);
    custody_options_keep_fd(options, second, first);
    custody_options_keep_fd(options, second, 9);
    custody_run *run = start(options, SHELL("echo 3 >&3; echo 4 >&4; ls /proc/$$/fd; :"));
    CHECK(strcmp(read_all(custody_take_stream(run, STDOUT_FILENO)), "0\n1\n2\n3\n4\n9\n") == 0);
    CHECK(strcmp(read_all(open("first", O_RDONLY)), "4\n") == 0);
    CHECK(strcmp(read_all(open("second", O_RDONLY)), "3\n") == 0);
    finish(run);
    CHECK(close(first) == 0 && close(second) == 0);
    for (size_t i = 0; i < sizeof unasked / sizeof *unasked; i++)
        CHECK(close(unasked[i]) == 0);
}

SCENARIO(standard_descriptors_are_closed)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    custody_run *run =
        start(with_streams(CUSTODY_PIPE, CUSTODY_PIPE, CUSTODY_INHERIT), SHELL("echo >&2 && cat"));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        CHECK(fcntl(fd, F_GETFD) < 0);
    check_echo(run);
    finish(run);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        CHECK(open("/dev/null", O_RDWR) == fd);
}

SCENARIO(output_to_a_full_disk_is_no_success)
{
    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    custody_options *options = with_streams(CUSTODY_NULL, full, CUSTODY_NULL);
    custody_options_add_secret(options, "hunter2");
    custody_run *run = start_until(CUSTODY_RELEASED, options, ARGV("echo", "hi"));
    CHECK(custody_status(run) == 141 && close(full) == 0);
    finish(run);
}

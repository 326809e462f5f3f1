/* End-to-end tests that read like shell. The harness shares no code with the product.
 *
 *     E2E(descendants, background_job_is_removed)
 *     {
 *         exits(3, "custody run --receipt r.json -- sh -c 'mark a & await a; exit 3'");
 *         assert_dead("a");
 *         assert_json("r.json", ".release.verified");
 *     }
 *
 * A test starts in an empty folder, with its own CUSTODY_STATE_DIR and TMPDIR, and with custody
 * and tests/fixtures/ (without the extensions) on PATH. setenv() reaches the lines that follow.
 * When it ends, whatever it started is killed, a canary must still be alive, no sanitizer may have
 * reported, and each receipt named *.json in the folder is set aside to be held to the schema.
 * Strings and jobs belong to the harness and last until then. */
#pragma once

#include <criterion/criterion.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/types.h>

#define FORMAT(position) __attribute__((format(printf, position, (position) + 1)))

/* Declaring tests */

enum account {
    ANY_ACCOUNT,
    ROOT_ACCOUNT, /* skipped when the suite is not run by root */
    USER_ACCOUNT, /* nobody, when the suite is run by root */
};

#define E2E_CASE(suite, name, account, body)                                                       \
    static void body(void);                                                                        \
    Test(suite, name, .fini = harness_clean_up)                                                    \
    {                                                                                              \
        harness_run(account, body);                                                                \
    }

#define E2E_AS(account, suite, name)                                                               \
    E2E_CASE(suite, name, account, suite##_##name##_body)                                          \
    static void suite##_##name##_body(void)

#define E2E(suite, name) E2E_AS(ANY_ACCOUNT, suite, name)
#define E2E_ROOT(suite, name) E2E_AS(ROOT_ACCOUNT, suite, name)
#define E2E_USER(suite, name) E2E_AS(USER_ACCOUNT, suite, name)

/* The same body twice: as root and as an ordinary user. */
#define E2E_BOTH(suite, name)                                                                      \
    E2E_CASE(suite, name##_as_root, ROOT_ACCOUNT, suite##_##name##_as_user_body)                   \
    E2E_USER(suite, name##_as_user)

void harness_run(enum account account, void (*body)(void));
void harness_clean_up(void);

/* Calls `undo` when the test ends, passed or not, the latest first. It may call sh(). */
void defer(void (*undo)(void));

/* Ends the test and says what it lacks, for the count in skips.c. With CI=true that is a failure.
 */
void skip(const char *format, ...) FORMAT(1);

/* Skips unless the shell line succeeds: require("strace true", "strace cannot trace here"). */
void require(const char *line, const char *reason);

/* Points DOCKER_HOST at a socket that does not exist. */
void without_engine(void);

/* Running shell lines: bash with pipefail, in a session of their own, with default signals and
 * only descriptors 0 to 2. Stdout and stderr are files. A wait past the deadline fails the test. */

struct outcome {
    const char *line;
    int status; /* 128+N for a signal */
    int signal; /* 0 unless the process itself died of one */
    const char *out;
    const char *err;
};

struct job {
    pid_t pid; /* of the shell: begin the line with `exec` to make it the command's */
    const char *line;
    const char *out_path;
    const char *err_path;
    int input; /* the writing end of its stdin, or -1 */
    int pidfd; /* -1 once it has been waited for */
};

/* Runs the line to its end, with /dev/null as stdin. */
struct outcome sh(const char *format, ...) FORMAT(1);

/* The same, and it must end with `status`; or with 0. */
struct outcome exits(int status, const char *format, ...) FORMAT(2);
struct outcome ok(const char *format, ...) FORMAT(1);

/* ok() as root in a test that otherwise runs as a user. Skips when the suite is not root's. */
struct outcome ok_as_root(const char *format, ...) FORMAT(1);

/* ok(), returning stdout without its trailing line ends, like $(...). */
const char *output(const char *format, ...) FORMAT(1);

/* Starts the line in the background, with a pipe as stdin. */
struct job *start(const char *format, ...) FORMAT(1);

void job_write(struct job *job, const char *input);
void job_close_input(struct job *job);
void job_signal(struct job *job, int signal);
bool job_is_running(const struct job *job);

/* Waits until the job has printed a whole line on stdout, and returns it without the line end. */
const char *job_first_line(struct job *job);

/* Waits for the job to end, leaving its stdin open; job_exits() also checks the status. */
struct outcome job_wait(struct job *job);
struct outcome job_exits(struct job *job, int status);

/* Runs the line again and again until it succeeds. */
void wait_until(const char *format, ...) FORMAT(1);

/* Changes the deadline of each later wait in this test from 30 seconds. */
void set_deadline(int seconds);

/* Processes. `mark F [COMMAND...]` writes its pid to F and holds a lock on it, which its
 * descendants inherit. So a mark is alive while any of them is, whatever became of the pid, and a
 * zombie is dead. A mark that never started fails all of these. */

/* Waits until the mark has started, checks that it is alive, and returns its pid. */
pid_t wait_alive(const char *mark);
void wait_dead(const char *mark);
void assert_alive(const char *mark);
void assert_dead(const char *mark);

/* For a process that is no mark, such as the keeper. It must be alive and descend from the test.
 * The handle is a pidfd, so it never comes to mean another process. */
struct process {
    pid_t pid;
    int pidfd;
};

struct process process_open(pid_t pid);
struct process process_parent(pid_t pid);
bool process_is_alive(struct process process);
void process_signal(struct process process, int signal);
void process_wait_dead(struct process process);

/* Kills a run's front, which the job must be, and its keeper so that neither can release. The
 * run's command must be the mark. Returns the run's id. */
const char *orphan_run(struct job *job, const char *mark);

/* Text and files */

const char *text(const char *format, ...) FORMAT(1);
const char *read_file(const char *path);
void write_file(const char *path, const char *contents);

/* A path beside the test program, where tests.mk puts bin/ and examples/. */
const char *built_path(const char *name);

void assert_has(const char *haystack, const char *needle);
void assert_lacks(const char *haystack, const char *needle);

/* The file holds JSON, and the jq filter gives true for it. */
void assert_json(const char *path, const char *filter_format, ...) FORMAT(2);

/* The journal has no run in it. */
void assert_journal_empty(void);

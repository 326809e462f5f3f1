/* libcustody: run a command, or hold a helper up, so that nothing outlives it.
 *
 *     const char *argv[] = {"./server", NULL};
 *     custody_options *options = custody_options_new("helper");
 *     custody_options_set(options, "require", "url");
 *     custody_run *run;
 *     if (custody_start(options, argv, &run) == 0 && custody_wait(run, CUSTODY_HANDSHAKE, -1) == 0)
 *         use(custody_handshake_field(run, "url"));
 *     if (custody_release(run, -1) < 0 || custody_status(run) != 0)
 *         fprintf(stderr, "%s\n", custody_error(run));
 *     custody_run_free(run);
 *     custody_options_free(options);
 *
 * Errors. A function that can fail returns a negative errno, and custody_error() says more. NULL
 * for options or a run stands for one that could not be allocated, and gives -ENOMEM, so one check
 * at the end is enough. A wait that gives -ENOMEM has lost nothing, and may be repeated.
 *
 * Time. A timeout is in milliseconds: 0 does not wait, and a negative one has no limit. After
 * -ETIMEDOUT the run goes on. Signals do not interrupt a call, and none is a cancellation point.
 *
 * Strings are UTF-8. Those passed in are copied. Those returned belong to the run, and last until
 * it is freed unless the function says otherwise.
 *
 * The host. Until it is freed, each run has a child process of its own, `custody serve`, and one
 * close-on-exec descriptor. The run is released when the host ends or executes another program. The
 * library has no global state: any thread may use a run, one at a time. It never forks, exits,
 * prints, raises SIGPIPE, or changes the environment or signal handling. It reaps only its own
 * children, and the host may ignore SIGCHLD or reap them first. In a forked child of the host,
 * calls that act on a run give -ECHILD; such a child neither keeps a run alive nor ends it. */
#ifndef CUSTODY_H
#define CUSTODY_H

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct custody_options custody_options;
typedef struct custody_run custody_run;

/* The library's version, such as "0.2.0". */
const char *custody_version(void);

/* Options
 *
 * Options can start any number of runs, from several threads at once while none changes them. The
 * first setter that fails is remembered, and custody_start() fails with it. */

/* Options for one of custody's commands: "run", "helper", "stack", "agentenv", "sandbox", "exec",
 * "cp" or "forward". NULL means "run". The arguments are the operands of that command: a sandbox's
 * first is its backend, and the last three name the run that holds one. Returns NULL if memory ran
 * out. */
custody_options *custody_options_new(const char *command);

/* Runs that were started with the options are not affected. Takes NULL. */
void custody_options_free(custody_options *options);

/* Gives the command line's option --NAME, as in ("timeout", "10m") or ("docker", NULL). Call it
 * again to repeat the option. custody judges names and values: for a bad one, custody_wait() gives
 * -EINVAL. */
int custody_options_set(custody_options *options, const char *name, const char *value);

/* Adds a secret to mask. It reaches no command line and no environment. */
int custody_options_add_secret(custody_options *options, const char *secret);

/* What a stream can be, other than a descriptor of the host's. */
enum custody_stream_source {
    CUSTODY_NULL = -1,    /* /dev/null, the default. Stderr is still kept for the tail */
    CUSTODY_INHERIT = -2, /* the host's own; /dev/null if that is closed */
    CUSTODY_PIPE = -3     /* a new pipe, whose other end custody_take_stream() gives */
};

/* Connects the command's `stream` (0, 1 or 2) to `source`: one of the above, or a descriptor. That
 * stays the host's, and need only be open during custody_start(). A helper's own streams are
 * custody's, so for a helper this applies to its "exec" command. */
int custody_options_set_stream(custody_options *options, int stream, int source);

/* Gives the command the host's descriptor `fd` as its descriptor `number`, which is 3 or more. It
 * stays the host's, as above. The command gets no descriptor that was not asked for. */
int custody_options_keep_fd(custody_options *options, int fd, int number);

/* Names the custody executable, by its path. Otherwise it is $CUSTODY_PROGRAM, which a set-user-ID
 * host ignores, or else the one that was installed with the library. PATH is never searched. */
int custody_options_set_program(custody_options *options, const char *path);

/* Starting and ending */

/* Starts a run of `argv`, which ends with NULL, in the host's present environment and directory.
 * Waits only for custody to answer, which takes about a millisecond, and not for the command.
 *
 * Even on failure `*run` is set, to hold the message, and must be freed; later calls on it give
 * the same error. -ENOENT: custody is missing. -EPROTO: it does not speak this library's protocol.
 * -EILSEQ: a string is not UTF-8. -EBADF: a descriptor in the options is not open. */
int custody_start(const custody_options *options, const char *const *argv, custody_run **run);

/* What a run has reached, as bits. It may skip any but the last. More may be added. */
enum custody_stage {
    CUSTODY_STARTED = 1,   /* the command is executing, or has been */
    CUSTODY_HANDSHAKE = 2, /* the helper has come up */
    CUSTODY_EXITED = 4,    /* the command or helper has ended */
    CUSTODY_RELEASED = 8   /* there is a receipt, verified or not */
};

/* Waits until the run has reached any of `stages`, and returns 0. Otherwise:
 *
 *     -ETIMEDOUT   not yet
 *     -ESRCH       it was released without: the command was not found, say, or the helper did not
 *                  come up. There is a receipt
 *     -EINVAL      custody refused the options, or could not set the run up. Nothing was started
 *     -EOWNERDEAD  custody was killed, so there is no receipt. The run releases itself if it can,
 *                  and `custody sweep` does if it cannot
 *
 * As with waitpid(), read a pipe first: a run is not over while its output does not fit in one. */
int custody_wait(custody_run *run, int stages, int timeout_ms);

/* Ends the run as `custody stop` does, unless it has ended, and waits for the receipt. Returns 0
 * only if the release is verified, and -EBUSY if something may be left; or fails as custody_wait()
 * does. It may be repeated, so a timeout of 0 only begins the release. */
int custody_release(custody_run *run, int timeout_ms);

/* Ends the run as TERM to custody does, and does not wait. A second call cuts the grace short. For
 * a run that has been released it does nothing. */
int custody_cancel(custody_run *run);

/* Sends a signal to the command, and begins no release. -EAGAIN until the run has been seen to
 * reach CUSTODY_STARTED, and -ESRCH once the command is known to have ended. */
int custody_signal(custody_run *run, int signal_number);

/* Retries the unverified release of the run named `id`, as `custody sweep` does. `*run` is set as
 * by custody_start(), and custody_release() on it gives the new verdict; or -ENOENT if the journal
 * has no such run, because a sweep has finished it or no retry could help. Of the options only the
 * program and "force" count, so those that started the run will do. */
int custody_retry(const custody_options *options, const char *id, custody_run **run);

/* Frees the run, and closes its descriptor and the pipes that were not taken. Takes NULL.
 *
 * A live run is released first. That waits for the whole release: up to the run's grace for each
 * step of stopping, then for the removal of what it owns. To hasten it, call custody_cancel()
 * twice. After CUSTODY_RELEASED it waits only for `custody serve` to exit, a second at most.
 * Read the output first: what no longer fits in a pipe is dropped, and the status is not 0.
 * In a forked child it frees the memory, and touches no descriptor and no process. */
void custody_run_free(custody_run *run);

/* Event loops */

/* A descriptor that becomes readable when custody_step() has work. It is the same until the run is
 * freed; never read or close it. Stop watching it once the run is released or has failed. */
int custody_fd(const custody_run *run);

/* Takes in all that has arrived, without waiting. Returns the stages reached so far, or fails as
 * custody_wait() does. Calls with a timeout take events in as well, so step after one of those
 * before going back to sleep on the descriptor. */
int custody_step(custody_run *run);

/* Streams */

/* Returns the host's end of the CUSTODY_PIPE for `stream`, blocking and close-on-exec. The caller
 * must close it, and can take it only once: -EBADF. As with any pipe, the host's own write to it
 * raises SIGPIPE once the command has gone; give one end of a socket pair to avoid that. */
int custody_take_stream(custody_run *run, int stream);

/* Sets `*tail` to the masked end of the command's stderr so far, which lasts until the next call
 * of this function. For a helper with the option "ready" it has stdout too. After -ETIMEDOUT the
 * question stands, and the next call gives its answer. */
int custody_tail(custody_run *run, int timeout_ms, const char **tail);

/* What is known
 *
 * These neither wait nor take events in. They give NULL or -1 for what is not known yet. */

/* Why the latest call that failed did so, or how the run ended if its release came later; "" before
 * either. It is never NULL, has no final line end, and is cut at 1 KiB. The next overwrites it. */
const char *custody_error(const custody_run *run);

/* The run's id, as `custody ps` shows it. */
const char *custody_id(const custody_run *run);

/* The command's pid. It may be reused once the command ends, so prefer custody_signal(). */
pid_t custody_pid(const custody_run *run);

/* The helper's handshake, as a JSON object. It is not masked. */
const char *custody_handshake(const custody_run *run);

/* One member of it: a string, decoded, or a number as it was written. NULL for anything else.
 * For a stack, "db.port" is the port of the service db. */
const char *custody_handshake_field(const custody_run *run, const char *key);

/* How the command or helper ended: at most one of these is not -1. */
int custody_exit_code(const custody_run *run);
int custody_exit_signal(const custody_run *run);

/* What the command line would have exited with, and what it would have printed, which may be "". */
int custody_status(const custody_run *run);
const char *custody_message(const custody_run *run);

/* 1 if the run is released and nothing is left; otherwise 0. */
int custody_verified(const custody_run *run);

/* Why the release is unverified; NULL if it is verified. */
const char *custody_reason(const custody_run *run);

/* If custody could not do what was asked, the name of an errno for the reason, such as "ENOENT" for
 * a copy of a missing file, or "ENOLINK" for a lost sandbox. NULL if only the command failed. */
const char *custody_failure(const custody_run *run);

/* The receipt, as a JSON object. */
const char *custody_receipt(const custody_run *run);

#ifdef __cplusplus
}
#endif

#endif

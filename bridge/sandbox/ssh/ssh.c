/* The handle has where to log in, and:
 *
 *     machine, boot   who answered; only the same can say that the sandbox is gone
 *     path            the scratch folder, or the store of files, whose boot is empty
 *     inside          the copy of custody-static in that folder, if it runs there
 *     custody, held   the installed custody or else that copy, and its run that holds the commands
 *     maker           the run that made a shared sandbox, whose id is in its path and its tags
 *     up              set once a shared sandbox is whole
 *     gone            set once it has been looked for and not found, to save another login */
#include "bridge/sandbox/ssh/ssh.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/sandbox/ssh/exchange.h"
#include "bridge/sandbox/ssh/scripts.h"
#include "bridge/sandbox/ssh/upload.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"

#define ANNOUNCEMENT_LIMIT 256

static int blame_host(const struct sandbox *sandbox, struct error *error)
{
    return error_set(error, EIO, "ssh to %s: %s", sandbox_get(sandbox, "host"), error->text);
}

/* Returns the script's status. Unless that is 0, `error` has the last line that it printed. */
static int ask(const struct sandbox *sandbox, struct login *login, const char *script,
               struct error *error)
{
    int status = exchange_run(login, script, NULL, error);
    AUTO_FREE char *line = exchange_last_line(&login->out);
    if (status > 0)
        error_set(error, EIO, "%s", line ? line : "its shell failed");
    if (status != 0)
        blame_host(sandbox, error);
    return status;
}

/* `state` is the path of the run's master socket, in the processes that have one. */
static int ask_anew(const struct sandbox *sandbox, const char *script, struct error *error)
{
    AUTO_LOGIN login = {0};
    int result = login_open(&login, sandbox, sandbox->state, false, error);
    return result < 0 ? result : ask(sandbox, &login, script, error);
}

static int log_in(struct sandbox *sandbox, struct login *login, struct texts *facts,
                  struct error *error)
{
    AUTO_FREE char *survey = remote_survey();
    if (login_take_settings(sandbox, error) < 0 ||
        login_open(login, sandbox, sandbox->state, sandbox->state != NULL, error) < 0 ||
        ask(sandbox, login, survey, error) != 0)
        return -EIO;
    texts_split(facts, buf_text(&login->out.kept), "\n");
    return 0;
}

static const char *describe_proof(const struct texts *facts)
{
    AUTO_FREE char *program = upload_find(environment_get(facts, "architecture"));
    if (environment_get(facts, "custody"))
        return "custody is installed and will prove each release";
    if (program)
        return "a copy of custody-static will prove each release, unless its folder is noexec";
    return "custody is not on PATH and there is no custody-static for it here, so a release is "
           "only a scan, which --require-proof refuses";
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    (void)name;
    struct sandbox sandbox = {.settings = settings, .interrupt = -1};
    AUTO_TEXTS facts = {0};
    AUTO_LOGIN login = {0};
    int result = log_in(&sandbox, &login, &facts, error);
    texts_free(&sandbox.handle);
    if (result < 0)
        return error_set(error, EIO, "%s (it needs openssh-client, and a login with no prompt)",
                         error->text);
    buf_format(found, "logged in to %s, where %s", settings->host, describe_proof(&facts));
    return 0;
}

static int check_same_account(const struct sandbox *sandbox, const struct texts *facts,
                              struct error *error)
{
    bool is_store = sandbox->role == SANDBOX_FILES;
    if (!sandbox_get(sandbox, "path") ||
        text_equal(sandbox_get(sandbox, "machine"), environment_get(facts, "machine")))
        return 0;
    return error_set(error, EXDEV,
                     "%s on another machine or account than the one that answers at %s (use "
                     "another %s key)",
                     is_store ? "those files are" : "that sandbox is", sandbox_get(sandbox, "host"),
                     is_store ? "--persist" : "--reuse");
}

/* What is kept stays out of the temporary folder, which the system may tidy. */
static int make_folder(struct sandbox *sandbox, struct login *login, const struct texts *facts,
                       struct error *error)
{
    bool is_store = sandbox->role == SANDBOX_FILES;
    const char *maker = sandbox_get(sandbox, "maker");
    const char *parent = environment_get(facts, is_store || maker ? "files" : "temporary");
    AUTO_FREE char *path = text_format("%s/%s%s%s", parent ? parent : "/tmp", sandbox->name,
                                       maker ? "-" : "", maker ? maker : "");
    if (!sandbox_get(sandbox, "path"))
        sandbox_set(sandbox, "path", path);
    sandbox_set(sandbox, "machine", environment_get(facts, "machine"));
    sandbox_set(sandbox, "boot", is_store ? NULL : environment_get(facts, "boot"));
    sandbox_set(sandbox, "custody", environment_get(facts, "custody"));
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    AUTO_FREE char *script = remote_prepare(sandbox);
    if (ask(sandbox, login, script, error) != 0)
        return -EIO;
    if (!is_store && upload_send(sandbox, environment_get(facts, "architecture"), error) < 0)
        return blame_host(sandbox, error);
    return 0;
}

/* A process of its own, since the caller may wait on anything. It ends when ssh does. */
static int start_heartbeat(int stream, struct pulse pulse, struct error *error)
{
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? error_from_errno(error, "cannot start a process") : 0;
    setsid();
    fd_close_others(&stream, 1, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    while (send(stream, "\n", 1, MSG_NOSIGNAL) == 1 &&
           !fd_wait(stream, POLLRDHUP, clock_after(pulse.seconds * SECOND / 2)))
        continue;
    _exit(EXIT_SUCCESS);
}

static int drop_anchor(struct sandbox *sandbox, struct login *login, struct error *error)
{
    AUTO_FREE char *script = remote_anchor(sandbox);
    AUTO_BUF request = {0};
    AUTO_BUF line = {0};
    int stream = login->out.fd;
    login_add_line(&request, script);
    fd_write_all(stream, request.data, request.length);
    if (start_heartbeat(stream, login_pulse(sandbox), error) < 0)
        return -ECHILD;
    if (socket_read_line(stream, ANNOUNCEMENT_LIMIT, clock_after(login->timeout), &line) < 0 ||
        !text_after(buf_text(&line), "held")) {
        error_set(error, EIO, "its watchdog did not start");
        return blame_host(sandbox, error);
    }
    buf_resize(&line, strcspn(line.data, "\n"));
    sandbox_set(sandbox, "held", text_after(line.data, "held "));
    return sandbox->record(sandbox, error);
}

static enum sandbox_presence name_proof(const struct sandbox *sandbox, struct error *why)
{
    const char *host = sandbox_get(sandbox, "host");
    if (sandbox_get(sandbox, "held")) {
        error_set(why, 0, "custody on %s verified that none of its processes is left", host);
        return SANDBOX_GONE;
    }
    error_set(why, 0,
              "a scan on %s found none of its processes, but a scan can miss one (install custody "
              "there for proof)",
              host);
    return SANDBOX_SAID_GONE;
}

static enum sandbox_presence visit(struct sandbox *sandbox, bool removes, struct error *why)
{
    const char *path = sandbox_get(sandbox, "path");
    if (!path || !strstr(path, sandbox->name))
        return SANDBOX_GONE;
    if (sandbox_get(sandbox, "gone"))
        return name_proof(sandbox, why);
    AUTO_FREE char *script = remote_look(sandbox, removes);
    int status = ask_anew(sandbox, script, why);
    if (status == REMOTE_RESTARTED && sandbox->role == SANDBOX_FILES) {
        why->text[0] = '\0';
        return SANDBOX_GONE;
    }
    if (status == REMOTE_RESTARTED) {
        error_set(why, 0, "%s has restarted since, going by its name and machine id",
                  sandbox_get(sandbox, "host"));
        return SANDBOX_SAID_GONE;
    }
    if (status == REMOTE_SCANNED)
        sandbox_set(sandbox, "held", NULL);
    else if (status != REMOTE_GONE)
        return status == REMOTE_THERE ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    sandbox_set(sandbox, "gone", "1");
    sandbox->record(sandbox, why);
    return name_proof(sandbox, why);
}

static int destroy(struct sandbox *sandbox, struct error *error)
{
    return visit(sandbox, true, error) <= SANDBOX_SAID_GONE ? 0 : -EIO;
}

static enum sandbox_presence look(struct sandbox *sandbox, struct error *why)
{
    return visit(sandbox, false, why);
}

/* What is left of an earlier one goes first, since nothing would know of it afterwards. */
static int make_shared(struct sandbox *sandbox, struct login *login, const struct texts *facts,
                       struct error *error)
{
    static const char *const outdated[] = {"path", "inside", "held", "up", "gone"};
    if (destroy(sandbox, error) < 0)
        return -EIO;
    for (size_t i = 0; i < COUNT_OF(outdated); i++)
        sandbox_set(sandbox, outdated[i], NULL);
    sandbox_set(sandbox, "maker", sandbox->run);
    if (make_folder(sandbox, login, facts, error) < 0)
        return -EIO;
    AUTO_FREE char *script = remote_shared_hold(sandbox);
    if (ask(sandbox, login, script, error) != 0)
        return -EIO;
    AUTO_FREE char *line = exchange_last_line(&login->out);
    sandbox_set(sandbox, "held", line ? text_after(line, "held ") : NULL);
    sandbox_set(sandbox, "up", "1");
    return sandbox->record(sandbox, error);
}

static int join(struct sandbox *sandbox, struct login *login, struct error *error)
{
    if (!sandbox_get(sandbox, "up") || sandbox_get(sandbox, "gone"))
        return REMOTE_BROKEN;
    AUTO_FREE char *script = remote_join(sandbox);
    return ask(sandbox, login, script, error);
}

static int share(struct sandbox *sandbox, struct login *login, const struct texts *facts,
                 struct error *error)
{
    int status = join(sandbox, login, error);
    if (status == REMOTE_BROKEN && make_shared(sandbox, login, facts, error) == 0)
        status = join(sandbox, login, error);
    return status == 0 ? 0 : -EIO;
}

static int create(struct sandbox *sandbox, struct error *error)
{
    AUTO_TEXTS facts = {0};
    AUTO_LOGIN login = {0};
    if (sandbox->role != SANDBOX_FILES)
        sandbox->state = text_format("%s/ssh", sandbox->folder);
    if (log_in(sandbox, &login, &facts, error) < 0 ||
        check_same_account(sandbox, &facts, error) < 0 ||
        (sandbox->role == SANDBOX_SHARED ? share : make_folder)(sandbox, &login, &facts, error) < 0)
        return -EIO;
    if (sandbox->role == SANDBOX_FILES)
        return 0;
    if (drop_anchor(sandbox, &login, error) < 0)
        return -EIO;
    sandbox->scratch = text_copy(sandbox_get(sandbox, "path"));
    login_keep(&login);
    return upload_link(sandbox, error) < 0 ? blame_host(sandbox, error) : 0;
}

static int exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    AUTO_FREE char *launch = remote_launch(sandbox, command->command_tag);
    AUTO_FREE char *script = remote_command(sandbox, command, error);
    AUTO_LOGIN login = {0};
    if (!script || login_open(&login, sandbox, sandbox->state, false, error) < 0)
        return -EIO;
    AUTO_BUF input = {0};
    login_add_line(&input, script);
    login.input = STDIN_FILENO;
    login.out.target = STDOUT_FILENO;
    login.err.target = STDERR_FILENO;
    login.timeout = NEVER;
    int status = exchange_run(&login, launch, &input, error);
    if (status >= 0)
        return status;
    blame_host(sandbox, error);
    /* In a sandbox that outlasts the command, only a failure has custody go after it. */
    if (login.out.place == OUTPUT_BEFORE || sandbox->role == SANDBOX_SHARED ||
        !sandbox->only_command)
        return status;
    return error_set(error, SANDBOX_LOST, "%s", error->text);
}

static enum sandbox_presence cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error)
{
    AUTO_FREE char *script = remote_cancel(sandbox, command_tag, signal);
    int status = ask_anew(sandbox, script, error);
    if (status != REMOTE_GONE)
        return status == REMOTE_THERE ? SANDBOX_THERE : SANDBOX_UNKNOWN;
    error_set(error, 0, "a scan on %s found none of its processes, but a scan can miss one",
              sandbox_get(sandbox, "host"));
    return SANDBOX_SAID_GONE;
}

const struct sandbox_backend ssh_backend = {
    .name = "ssh",
    .options = "host user port key persist reuse set publish tty tmpdir",
    .shares_tmp = true,
    .uses_folder = true,
    .check = check,
    .create = create,
    .exec = exec,
    .cancel = cancel,
    .destroy = destroy,
    .look = look,
};

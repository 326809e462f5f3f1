#include "teardown/release/sweep_apart.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/program.h"
#include "helper/process/signals.h"
#include "helper/tree/spawn.h"
#include "teardown/release/masking.h"

static void encode_resource(const struct resource *resource, struct buf *out)
{
    AUTO_RECORD record = {0};
    record_add(&record, "kind", resource->kind);
    record_add(&record, "id", resource->id);
    record_add(&record, "name", resource->name);
    record_add(&record, "detail", resource->detail);
    record_add(&record, "remedy", resource->remedy);
    record_add_number(&record, "state", resource->state);
    record_add_number(&record, "routine", resource->routine);
    record_add_number(&record, "hopeless", resource->permanent);
    record_encode(&record, NULL, out);
}

static void decode_resource(const struct record *record, struct resources *resources)
{
    struct resource *resource = resources_add(
        resources, (enum resource_state)record_number(record, "state", RESOURCE_UNKNOWN),
        record_get(record, "kind"), record_get(record, "id"), record_get(record, "name"));
    resource->detail = text_copy(record_get(record, "detail"));
    resource->remedy = text_copy(record_get(record, "remedy"));
    resource->routine = record_number(record, "routine", 0);
    resource->permanent = record_number(record, "hopeless", 0);
}

int sweep_apart_main(char **arguments)
{
    if (!arguments[0] || !arguments[1] || signals_capture(NULL) < 0)
        return EXIT_FAILURE;
    AUTO_BUF output = {0};
    AUTO_OUTCOME outcome = {0};
    struct error error = {""};
    struct sweep sweep = {.occasion = RELEASE_INNER,
                          .contained = arguments[2] != NULL,
                          .deadline = clock_after(INNER_SWEEP_TIMEOUT),
                          .output = &output};
    AUTO_RECORD last = {0};
    record_add_number(&last, "result",
                      sweep_run(&sweep, arguments[0], arguments[1], &outcome, &error));
    record_add(&last, "error", error.text);

    AUTO_BUF report = {0};
    for (size_t i = 0; i < outcome.resources.count; i++)
        encode_resource(outcome.resources.items[i], &report);
    record_encode(&last, NULL, &report);
    return fd_write_all(STDOUT_FILENO, report.data, report.length) < 0;
}

/* The child's own waits all have deadlines. */
static int ask_child(char **argv, struct buf *report, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reading = ends[0];
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    pid_t child = 0;
    struct spawn spawn = {
        .argv = argv, .environment = &environment, .terminal = -1, .cgroup = -1, .pid = &child};
    spawn_place(&spawn, ends[1], STDOUT_FILENO);
    enum spawn_result result = spawn_start(&spawn, error);
    close(ends[1]);
    if (result != SPAWN_STARTED)
        return -ECHILD;
    file_read_fd(reading, JOURNAL_MAX_BYTES, report);
    fd_close(&reading);
    waitpid(child, NULL, 0);
    return 0;
}

/* The child writes the receipt without this process's secrets, so it is left the masked parts. */
static void mask_entry(struct journal *journal, struct secrets *secrets)
{
    if (journal->fd < 0 || !secrets || !secrets_any(secrets) || journal_is_alive(journal))
        return;
    journal_read(journal);
    if (!journal_header(journal))
        return;
    journal->secrets = secrets;
    AUTO_FREE char *argv = masked_argv(secrets, record_get(journal_last(journal, "argv"), "argv"));
    AUTO_FREE char *facts = sweep_facts(journal);
    AUTO_RECORD record = {0};
    record_add(&record, "argv", argv);
    record_add(&record, "story", facts);
    journal_append(journal, &record, JOURNAL_VOLATILE, NULL);
}

enum sweep_result sweep_apart(const struct sweep *sweep, const char *directory, const char *run,
                              struct outcome *outcome, struct error *error)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (journal_open(&journal, directory, run, error) == -ENOENT)
        return SWEEP_GONE;
    mask_entry(&journal, sweep->secrets);
    struct program program = {.fd = -1};
    if (program_open_dynamic(&program, error) < 0)
        return SWEEP_FAILED;
    AUTO_FREE char *folder = text_copy(directory);
    char *argv[] = {program.path,
                    SWEEP_APART_COMMAND,
                    folder,
                    journal.run,
                    sweep->contained ? "contained" : NULL,
                    NULL};
    AUTO_BUF report = {0};
    int asked = ask_child(argv, &report, error);
    fd_close(&program.fd);
    if (asked < 0)
        return SWEEP_FAILED;

    AUTO_TEXTS lines = {0};
    texts_split(&lines, buf_text(&report), "\n");
    error_set(error, ECHILD, "the process that was sweeping it ended early");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_RECORD record = {0};
        if (record_decode(&record, lines.items[i], strlen(lines.items[i])) < 0)
            break;
        if (!record_get(&record, "kind")) {
            error_set(error, EIO, "%s", record_get(&record, "error"));
            return (enum sweep_result)record_number(&record, "result", SWEEP_FAILED);
        }
        decode_resource(&record, &outcome->resources);
    }
    return SWEEP_FAILED;
}

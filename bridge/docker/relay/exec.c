#include "bridge/docker/relay/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/base/quote.h"
#include "helper/base/texts.h"
#include "helper/process/process.h"

#define START_TIMEOUT (5 * SECOND)
#define PAUSE (5 * MILLISECOND)

struct docker_call *exec_ask(struct docker_calls *calls, const char *id)
{
    struct buf path = {0};
    buf_add_text(&path, "/exec/");
    quote_url(&path, id);
    buf_add_text(&path, "/json");
    return docker_calls_add(calls, "GET", buf_take(&path));
}

long long exec_pid(const struct docker_engine *engine, const struct docker_call *call)
{
    int64_t pid = 0, code = 0;
    json_integer(json_get(call->json, "Pid"), &pid);
    if (pid > 0)
        return pid;
    /* Podman gives an exit code from the beginning. */
    bool has_ended = engine->is_podman ? json_is(json_get(call->json, "CanRemove"), JSON_TRUE)
                                       : json_integer(json_get(call->json, "ExitCode"), &code);
    return has_ended ? EXEC_WITHOUT_PID : 0;
}

void exec_note_now(struct exec_note *note)
{
    AUTO_BUF counters = {0};
    file_read(AT_FDCWD, "/proc/stat", 1 << 22, &counters);
    const char *line = strstr(buf_text(&counters), "\nprocesses ");
    note->forks = line ? strtoll(line + strlen("\nprocesses "), NULL, 10) : 0;
    note->before = process_clock();
    if (file_peek(AT_FDCWD, "/proc/sys/kernel/random/boot_id", note->boot, sizeof note->boot) <= 0)
        strcpy(note->boot, "unknown");
    note->boot[strcspn(note->boot, "\n")] = '\0';
}

int exec_note_start(const struct relay *relay, struct docker_engine *engine, const char *id,
                    struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = exec_ask(&calls, id);
    docker_perform(engine, &calls);
    if (call->status == 404)
        return 0;
    const char *container = json_text(json_get(call->json, "ContainerID"));
    if (call->status != 200 || !container || !*container)
        return docker_call_failed(engine, call, error);
    struct exec_note now = {0};
    exec_note_now(&now);
    AUTO_FREE char *value =
        text_format("%s in %s %s %lld %lld", id, container, now.boot, now.before, now.forks);
    return relay->tell(relay->context, RELAY_EXEC, value, error);
}

/* An attached start is answered before there is a process. */
static long long await_pid(struct docker_engine *engine, const char *id)
{
    docker_allow(engine, START_TIMEOUT);
    for (usec_t deadline = clock_after(START_TIMEOUT);; clock_pause(PAUSE)) {
        AUTO_CALLS calls = {0};
        const struct docker_call *call = exec_ask(&calls, id);
        docker_perform(engine, &calls);
        long long pid = exec_pid(engine, call);
        if (pid != 0 || call->status != 200 || clock_now() >= deadline)
            return pid;
    }
}

void exec_note_pid(const struct relay *relay, struct docker_engine *engine, const char *id,
                   int status)
{
    long long pid = status / 100 == 4 ? EXEC_WITHOUT_PID : await_pid(engine, id);
    AUTO_FREE char *value = text_format("%s pid %lld %lld", id, pid, (long long)process_clock());
    /* Without this note, the release asks the engine. */
    if (pid != 0 && status != 404)
        relay->tell(relay->context, RELAY_EXEC, value, NULL);
}

void exec_note_read(struct exec_note *note, const char *value)
{
    AUTO_TEXTS words = {0};
    texts_split(&words, value, " ");
    char **word = words.items;
    if (words.count > 0)
        snprintf(note->id, sizeof note->id, "%s", word[0]);
    /* An exec runs once, so the notes of a second start add nothing. */
    if (words.count == 6 && text_equal(word[1], "in") && !*note->container) {
        snprintf(note->container, sizeof note->container, "%s", word[2]);
        snprintf(note->boot, sizeof note->boot, "%s", word[3]);
        note->before = strtoll(word[4], NULL, 10);
        note->forks = strtoll(word[5], NULL, 10);
    } else if (words.count == 4 && text_equal(word[1], "pid") && note->pid <= 0) {
        note->pid = strtoll(word[2], NULL, 10);
        note->after = strtoll(word[3], NULL, 10);
    }
}

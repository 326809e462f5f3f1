#include "teardown/resource/receipt.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/json_writer.h"
#include "helper/base/safe_path.h"
#include "helper/tree/tree.h"
#include "teardown/resource/masking.h"
#include "teardown/resource/services.h"

/* /dev/stdout is a link to whatever stdout is, and must not be replaced even if that is a file. */
static bool is_replaceable(const char *path)
{
    struct stat status;
    char target[16] = "";
    if (readlink(path, target, sizeof target - 1) > 0 && text_after(target, "/proc/"))
        return false;
    return stat(path, &status) < 0 || S_ISREG(status.st_mode);
}

int receipt_prepare(const char *path, struct error *error)
{
    if (!is_replaceable(path))
        return error_set(error, EINVAL, "--receipt %s is not a regular file", path);
    int result = file_make_way(path);
    if (result < 0)
        return error_set(error, -result, "cannot write --receipt %s: %s", path,
                         safe_path_strerror(-result));
    return 0;
}

void receipt_put_masked(struct json_writer *writer, const char *key, const char *text, masker *mask,
                        struct secrets *secrets)
{
    AUTO_BUF masked = {0};
    if (text)
        mask(secrets, text, strlen(text), &masked);
    json_put_text(writer, key, text ? buf_text(&masked) : NULL);
}

static void put_words(struct json_writer *writer, const char *key, const struct texts *argv,
                      struct secrets *secrets)
{
    json_begin_array(writer, key);
    for (size_t i = 0; i < argv->count; i++)
        receipt_put_masked(writer, NULL, argv->items[i], mask_message, secrets);
    json_end_array(writer);
}

char *receipt_argv(const struct texts *argv, struct secrets *secrets)
{
    struct buf text = {0};
    put_words(&(struct json_writer){.out = &text}, NULL, argv, secrets);
    return buf_take(&text);
}

void receipt_put_tail(struct json_writer *writer, const struct tail *tail, struct secrets *secrets)
{
    AUTO_BUF text = {0};
    bool truncated = tail && tail_render(tail, secrets, &text);
    if (tail) {
        json_put_bytes(writer, "tail", buf_text(&text), text.length);
        json_put_integer(writer, "bytes", (int64_t)tail_total(tail));
    } else {
        json_put_raw(writer, "tail", NULL);
        json_put_raw(writer, "bytes", NULL);
    }
    json_put_bool(writer, "truncated", truncated);
}

/* A negative figure was not measured. */
static void put_figure(struct json_writer *writer, const char *key, int64_t figure, bool in_ms)
{
    AUTO_FREE char *text = in_ms ? text_format("%lld.%03d", (long long)(figure / MILLISECOND),
                                               (int)(figure % MILLISECOND))
                                 : text_format("%lld", (long long)figure);
    json_put_raw(writer, key, figure < 0 ? NULL : text);
}

static int64_t value_of(struct figure figure)
{
    return figure.method ? figure.value : -1;
}

static void put_usage(struct json_writer *writer, struct usage usage)
{
    json_begin_object(writer, "usage");
    put_figure(writer, "wall_ms", value_of(usage.wall), true);
    put_figure(writer, "cpu_ms", value_of(usage.cpu), true);
    put_figure(writer, "peak_memory_bytes", value_of(usage.peak_memory), false);
    if (usage.oom_kills.method)
        put_figure(writer, "oom_kills", usage.oom_kills.value, false);
    json_begin_object(writer, "measured_by");
    json_put_text(writer, "wall", usage.wall.method);
    json_put_text(writer, "cpu", usage.cpu.method);
    json_put_text(writer, "peak_memory", usage.peak_memory.method);
    json_end_object(writer);
    json_end_object(writer);
}

void receipt_put_exit(struct json_writer *writer, const int *status)
{
    put_figure(writer, "exit_code", status && WIFEXITED(*status) ? WEXITSTATUS(*status) : -1,
               false);
    put_figure(writer, "signal", status && WIFSIGNALED(*status) ? WTERMSIG(*status) : -1, false);
}

/* strerrorname_np() needs glibc 2.32, and calls ENOTSUP by its other name. */
static const char *error_name(int code)
{
#define NAMED(code) [code] = #code
    static const char *const names[] = {
        NAMED(EPERM),     NAMED(ENOENT),     NAMED(ESRCH),     NAMED(EINTR),
        NAMED(E2BIG),     NAMED(ENOEXEC),    NAMED(ECHILD),    NAMED(EAGAIN),
        NAMED(ENOMEM),    NAMED(EACCES),     NAMED(EBUSY),     NAMED(EEXIST),
        NAMED(EXDEV),     NAMED(ENOTDIR),    NAMED(EISDIR),    NAMED(EINVAL),
        NAMED(ENFILE),    NAMED(EMFILE),     NAMED(ETXTBSY),   NAMED(EFBIG),
        NAMED(ENOSPC),    NAMED(EROFS),      NAMED(EPIPE),     NAMED(ENAMETOOLONG),
        NAMED(ENOTEMPTY), NAMED(ELOOP),      NAMED(ENOLINK),   NAMED(EPROTO),
        NAMED(ENOTSUP),   NAMED(EADDRINUSE), NAMED(ETIMEDOUT), NAMED(ECONNREFUSED),
        NAMED(EDQUOT),
    };
#undef NAMED
    return code > 0 && (size_t)code < COUNT_OF(names) && names[code] ? names[code] : "EIO";
}

static void put_error(struct json_writer *writer, const struct error *error,
                      struct secrets *secrets)
{
    if (!error) {
        json_put_raw(writer, "error", NULL);
        return;
    }
    json_begin_object(writer, "error");
    json_put_text(writer, "code", error_name(error->code));
    receipt_put_masked(writer, "message", error->text, mask_message, secrets);
    json_end_object(writer);
}

char *receipt_facts(const struct run_facts *facts, struct secrets *secrets)
{
    struct buf text = {0};
    struct json_writer writer = {.out = &text};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "containment", facts->containment);
    json_put_text(&writer, "ended_by", facts->ended_by);
    receipt_put_exit(&writer, facts->wait_status);
    json_put_text(&writer, "limit", facts->limit);
    put_error(&writer, facts->error, secrets);
    json_put_raw(&writer, "handshake", facts->handshake);
    json_begin_object(&writer, "stderr");
    receipt_put_tail(&writer, facts->tail, secrets);
    json_end_object(&writer);
    put_usage(&writer, facts->usage ? *facts->usage : (struct usage){0});
    json_end_object(&writer);
    return buf_take(&text);
}

static void put_evidence(struct json_writer *writer, const struct evidence *evidence,
                         struct secrets *secrets)
{
    AUTO_TEXTS argv = {0};
    mask_command_line(secrets, &evidence->argv, &argv);
    json_put_texts(writer, "argv", &argv);
    receipt_put_masked(writer, "cwd", evidence->directory, mask_message, secrets);
    json_put_integer(writer, "age_ms", evidence->age / MILLISECOND);
    json_begin_array(writer, "ports");
    for (size_t i = 0; i < evidence->ports.count; i++)
        json_put_raw(writer, NULL, evidence->ports.items[i]);
    json_end_array(writer);
}

static void put_resource(struct json_writer *writer, const struct resource *resource,
                         struct secrets *secrets)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "kind", resource->kind);
    receipt_put_masked(writer, "id", resource->id, mask_secrets, secrets);
    receipt_put_masked(writer, "name", resource->name, mask_message, secrets);
    json_put_text(writer, "state", resource_state_name(resource->state));
    receipt_put_masked(writer, "remedy", resource->remedy, mask_secrets, secrets);
    if (resource->detail)
        receipt_put_masked(writer, "detail", resource->detail, mask_message, secrets);
    if (resource->evidence)
        put_evidence(writer, resource->evidence, secrets);
    if (resource->image)
        receipt_put_masked(writer, "image", resource->image, mask_message, secrets);
    if (resource->status)
        json_put_text(writer, "container_state", resource->status);
    json_end_object(writer);
}

/* Processes that were ended and ones that are left are capped apart, so neither hides the other. */
static size_t put_resources(struct json_writer *writer, const struct resources *resources,
                            struct secrets *secrets)
{
    size_t processes[2] = {0};
    size_t omitted = 0;
    json_begin_array(writer, "resources");
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource *resource = resources->items[i];
        if (text_equal(resource->kind, "process") &&
            ++processes[resource_is_left(resource)] > TREE_MAX_LISTED)
            omitted++;
        else
            put_resource(writer, resource, secrets);
    }
    json_end_array(writer);
    return omitted;
}

static void put_release(struct json_writer *writer, const struct outcome *outcome,
                        struct secrets *secrets)
{
    json_begin_object(writer, "release");
    json_put_bool(writer, "verified", outcome->verified);
    json_put_text(writer, "by", outcome->by);
    receipt_put_masked(writer, "reason", outcome->reason, mask_message, secrets);
    json_put_texts(writer, "scope", &outcome->scope);
    if (outcome->docker_engine)
        receipt_put_masked(writer, "docker_engine", outcome->docker_engine, mask_secrets, secrets);
    size_t omitted =
        put_resources(writer, &outcome->resources, secrets) + outcome->unlisted_processes;
    json_put_integer(writer, "omitted_processes", (int64_t)omitted);
    json_end_object(writer);
}

/* Masked again, since a handshake may have revealed a secret after the header was written. */
static void put_argv(struct json_writer *writer, const struct journal *journal)
{
    const char *text = record_get(journal_last(journal, "argv"), "argv");
    AUTO_JSON *argv = NULL;
    if (text)
        json_parse(text, strlen(text), &argv, NULL);
    json_begin_array(writer, "argv");
    for (const struct json *word = json_first(argv); word; word = word->next)
        receipt_put_masked(writer, NULL, json_text(word), mask_secrets, journal->secrets);
    json_end_array(writer);
}

void receipt_compose(const struct journal *journal, const char *facts,
                     const struct outcome *outcome, struct buf *out)
{
    struct json_writer writer = {.out = out};
    json_begin_object(&writer, NULL);
    json_put_integer(&writer, "version", RECEIPT_VERSION);
    json_put_text(&writer, "run", journal->run);
    put_argv(&writer, journal);
    /* Spliced in as text: with a handshake at its full depth, it is too deep to be parsed. */
    size_t length = strlen(facts);
    if (length > 2) {
        buf_add_byte(out, ',');
        buf_add(out, facts + 1, length - 2);
    }
    services_put(journal, &writer);
    put_release(&writer, outcome, journal->secrets);
    json_end_object(&writer);
    buf_add_byte(out, '\n');
}

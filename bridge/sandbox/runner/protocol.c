#include "bridge/sandbox/runner/protocol.h"

#include <string.h>

#include "helper/base/fd.h"

#define LONGEST_JOB ((size_t)64 << 20)
#define HIGHEST_ERRNO 133

/* Followed by `length` bytes of strings: the names, the environment and the argv. */
struct job_header {
    struct runner_job job;
    size_t environment_count;
    size_t length;
};

enum job_name {
    NAME_USER,
    NAME_DIRECTORY,
    NAME_DEFAULT_USER,
    NAME_DEFAULT_DIRECTORY,
    NAME_COUNT,
};

static void add_string(struct buf *strings, const char *text)
{
    buf_add_text(strings, text ? text : "");
    buf_add_byte(strings, '\0');
}

int job_send(int control, const struct runner_job *job)
{
    const struct sandbox_command *command = &job->command;
    AUTO_BUF strings = {0};
    add_string(&strings, command->user);
    add_string(&strings, command->directory);
    add_string(&strings, job->default_user);
    add_string(&strings, job->default_directory);
    for (size_t i = 0; i < command->environment->count; i++)
        add_string(&strings, command->environment->items[i]);
    for (char *const *word = command->argv; *word; word++)
        add_string(&strings, *word);

    /* Neither an address nor the padding's leftovers may reach the sandbox. */
    AUTO_BUF message = {0};
    struct job_header *header = memset(buf_reserve(&message, sizeof *header), 0, sizeof *header);
    header->job.command.has_terminal = command->has_terminal;
    header->job.command.is_tool = command->is_tool;
    header->job.command.command_tag = command->command_tag;
    header->job.command.linger = command->linger;
    header->job.only_kills = job->only_kills;
    header->job.merges_streams = job->merges_streams;
    header->job.sandbox_stays = job->sandbox_stays;
    memcpy(header->job.is_direct, job->is_direct, sizeof job->is_direct);
    header->job.size = job->size;
    header->environment_count = command->environment->count;
    header->length = strings.length;
    buf_resize(&message, sizeof *header);
    buf_add(&message, strings.data, strings.length);
    return fd_write_all(control, message.data, message.length);
}

static bool receive_all(int control, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = fd_read(control, (char *)bytes + done, length - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static const char *name_or_null(const struct texts *texts, enum job_name name)
{
    return texts->items[name][0] ? texts->items[name] : NULL;
}

int job_receive(int control, struct runner_job *job, struct texts *texts, struct texts *environment)
{
    struct job_header header;
    if (!receive_all(control, &header, sizeof header) || header.length > LONGEST_JOB)
        return -EPROTO;
    AUTO_FREE char *strings = memory_new(header.length + 1);
    if (!receive_all(control, strings, header.length))
        return -EPROTO;
    for (char *next = strings; next < strings + header.length; next += strlen(next) + 1) {
        bool is_setting =
            texts->count == NAME_COUNT && environment->count < header.environment_count;
        texts_add(is_setting ? environment : texts, next);
    }
    if (texts->count <= NAME_COUNT)
        return -EPROTO;
    *job = header.job;
    job->command.user = name_or_null(texts, NAME_USER);
    job->command.directory = name_or_null(texts, NAME_DIRECTORY);
    job->default_user = name_or_null(texts, NAME_DEFAULT_USER);
    job->default_directory = name_or_null(texts, NAME_DEFAULT_DIRECTORY);
    job->command.environment = environment;
    job->command.argv = texts->items + NAME_COUNT;
    return 0;
}

bool request_receive(int control, struct runner_request *request)
{
    return receive_all(control, request, sizeof *request);
}

/* A sandbox must not be able to say that it is lost, which would have its trial run again. */
static void bring_into_range(struct runner_report *report)
{
    struct error *problem = &report->problem;
    problem->text[sizeof problem->text - 1] = '\0';
    if (problem->code <= 0 || problem->code > HIGHEST_ERRNO || problem->code == SANDBOX_LOST)
        problem->code = EIO;
    report->status = report->status < 0 ? -problem->code : report->status & 255;
    report->cpu = report->cpu < 0 ? 0 : report->cpu;
    report->largest = report->largest < 0 ? 0 : report->largest;
    report->sampled = report->sampled < 0 ? 0 : report->sampled;
    report->wall = report->wall < 0 ? 0 : report->wall;
}

int report_receive(int control, struct buf *partial, struct runner_report *report)
{
    size_t missing = sizeof *report - partial->length;
    ssize_t count = fd_read(control, buf_reserve(partial, missing), missing);
    if (count <= 0)
        return -ENODATA;
    buf_resize(partial, partial->length + (size_t)count);
    if (partial->length < sizeof *report)
        return 0;
    memcpy(report, partial->data, sizeof *report);
    buf_resize(partial, 0);
    bring_into_range(report);
    return 1;
}

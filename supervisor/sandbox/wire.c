#include "supervisor/sandbox/wire.h"

#include <errno.h>

#include "helper/base/fd.h"
#include "helper/base/socket.h"
#include "teardown/journal/record.h"

#define LONGEST_LINE ((size_t)64 << 20)
#define REQUEST_TIMEOUT (30 * SECOND)

static void add_list(struct record *record, const char *prefix, const struct texts *list)
{
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *name = text_format("%s%zu", prefix, i);
        record_add(record, name, list->items[i]);
    }
}

static void take_list(const struct record *record, const char *prefix, struct texts *list)
{
    for (size_t i = 0; i < record->count; i++)
        if (text_after(record->fields[i].name, prefix))
            texts_add(list, record->fields[i].value);
}

static int send_record(int link, const struct record *record, bool with_streams)
{
    AUTO_BUF line = {0};
    record_encode(record, NULL, &line);
    return with_streams ? socket_send_with_streams(link, &line)
                        : fd_write_all(link, line.data, line.length);
}

static int receive_record(int link, usec_t deadline, bool with_streams, struct record *record)
{
    AUTO_BUF line = {0};
    int result = with_streams ? socket_receive_streams(link, &line) : 0;
    if (result == 0)
        result = socket_read_line(link, LONGEST_LINE, deadline, &line);
    return result < 0 ? result : record_decode(record, line.data, line.length);
}

int wire_send_secrets(int link, const struct texts *secrets, const struct texts *guesses,
                      bool masks_streams)
{
    AUTO_RECORD record = {0};
    add_list(&record, "secret", secrets);
    add_list(&record, "guess", guesses);
    record_add(&record, "masks_streams", masks_streams ? "1" : NULL);
    return send_record(link, &record, false);
}

int wire_receive_secrets(int link, usec_t deadline, struct texts *secrets, struct texts *guesses,
                         bool *masks_streams)
{
    AUTO_RECORD record = {0};
    int result = receive_record(link, deadline, false, &record);
    take_list(&record, "secret", secrets);
    take_list(&record, "guess", guesses);
    *masks_streams = record_get(&record, "masks_streams") != NULL;
    return result;
}

int wire_send_request(int link, const struct wire_request *request)
{
    AUTO_RECORD record = {0};
    add_list(&record, "word", &request->argv);
    add_list(&record, "setting", &request->settings);
    record_add(&record, "directory", request->directory);
    record_add_number(&record, "shell", request->shell);
    record_add_number(&record, "is_tool", request->is_tool);
    record_add_number(&record, "forwards", request->forwards);
    record_add_number(&record, "tty", request->tty);
    record_add(&record, "user", request->user);
    return send_record(link, &record, true);
}

int wire_receive_request(int link, struct wire_request *request)
{
    AUTO_RECORD record = {0};
    int result = receive_record(link, clock_after(REQUEST_TIMEOUT), true, &record);
    take_list(&record, "word", &request->argv);
    take_list(&record, "setting", &request->settings);
    request->directory = text_copy(record_get(&record, "directory"));
    request->shell = record_number(&record, "shell", 0);
    request->is_tool = record_number(&record, "is_tool", 0);
    request->forwards = record_number(&record, "forwards", 0);
    request->tty = record_number(&record, "tty", 0);
    request->user = text_copy(record_get(&record, "user"));
    return result == 0 && request->argv.count == 0 ? -EINVAL : result;
}

int wire_send_result(int link, const struct wire_result *result)
{
    AUTO_RECORD record = {0};
    if (result->status >= 0)
        record_add_number(&record, "status", result->status);
    record_add_number(&record, "presence", result->presence);
    record_add(&record, "problem", result->problem.text);
    record_add_number(&record, "code", result->problem.code);
    record_add_number(&record, "ran_out_of_memory", result->ran_out_of_memory);
    if (result->usage.is_measured) {
        record_add_number(&record, "cpu", result->usage.cpu);
        record_add_number(&record, "largest", result->usage.largest);
        record_add_number(&record, "sampled", result->usage.sampled);
        record_add_number(&record, "oom_kills", result->usage.oom_kills);
    }
    return send_record(link, &record, false);
}

int wire_receive_result(int link, usec_t deadline, struct wire_result *result)
{
    AUTO_RECORD record = {0};
    int received = receive_record(link, deadline, false, &record);
    const char *problem = record_get(&record, "problem");
    result->status = (int)record_number(&record, "status", -1);
    result->presence = (enum sandbox_presence)record_number(&record, "presence", SANDBOX_UNKNOWN);
    error_set(&result->problem, (int)record_number(&record, "code", EIO), "%s",
              problem ? problem : "the held sandbox did not say");
    result->ran_out_of_memory = record_number(&record, "ran_out_of_memory", 0);
    result->usage = (struct sandbox_usage){
        .is_measured = record_get(&record, "cpu") != NULL,
        .cpu = record_number(&record, "cpu", 0),
        .largest = record_number(&record, "largest", 0),
        .sampled = record_number(&record, "sampled", 0),
        .oom_kills = record_number(&record, "oom_kills", -1),
    };
    return received;
}

#include "supervisor/batch/line.h"

#include "supervisor/batch/machine.h"

enum result_outcome line_outcome(const struct json *report)
{
    const struct json *receipt = json_get(report, "receipt");
    const char *ending = json_text(json_get(receipt, "ended_by"));
    int64_t status = -1;
    json_integer(json_get(report, "status"), &status);
    if (!json_is(json_get(json_get(receipt, "release"), "verified"), JSON_TRUE))
        return OUTCOME_UNVERIFIED;
    if (text_equal(ending, "timeout"))
        return OUTCOME_TIMEOUT;
    if (text_equal(ending, "limit"))
        return OUTCOME_LIMIT;
    if (json_is(json_get(report, "bad_outputs"), JSON_TRUE))
        return OUTCOME_FAILED;
    return status == 0 && text_equal(ending, "exit") ? OUTCOME_PASSED : OUTCOME_FAILED;
}

const char *line_message(const struct json *report)
{
    const char *said = json_text(json_get(report, "message"));
    const char *words = said ? text_after(said, "custody: ") : "";
    return words ? words : said;
}

void line_compose(const struct finished *finished, struct buf *line)
{
    const struct json *report = finished->report;
    struct json_writer writer = {.out = line};
    json_begin_object(&writer, NULL);
    json_put_value(&writer, "id", json_get(report, "trial"));
    json_put_integer(&writer, "repeat", finished->order->repeat);
    json_put_integer(&writer, "attempt", finished->order->attempt);
    json_put_text(&writer, "outcome", outcome_names[line_outcome(report)]);
    json_put_value(&writer, "exit_status", json_get(report, "status"));
    json_put_bool(&writer, "tainted", finished->is_tainted);
    for (const struct json *key = json_first(json_get(report, "receipt")); key; key = key->next)
        json_put_value(&writer, key->key, key);
    static const char *const passed_on[] = {"named",   "params",    "command", "leaks",
                                            "logs",    "message",   "digest",  "batch",
                                            "metrics", "artifacts", "stdout",  "command_stderr"};
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        json_put_value(&writer, passed_on[i], json_get(report, passed_on[i]));
    json_put_integer(&writer, "position", finished->order->entry.ordinal);
    json_put_integer(&writer, "slot", (int64_t)finished->slot);
    json_put_text(&writer, "host", machine_host());
    json_put_integer(&writer, "started", finished->started);
    json_put_integer(&writer, "result_version", RESULT_VERSION);
    json_end_object(&writer);
    buf_add_byte(line, '\n');
}

#include "supervisor/report/last_output.h"

#include <string.h>

#include "helper/base/quote.h"
#include "supervisor/report/words.h"

#define MOST_TRIALS 20
#define MOST_LINES 3
#define LONGEST_LINE 200

static void add_stream(const struct json *result, const char *stream, struct buf *out)
{
    const struct json *tail = json_get(json_get(result, stream), "tail");
    if (!json_is(tail, JSON_STRING))
        return;
    AUTO_BUF inert = {0};
    AUTO_TEXTS lines = {0};
    quote_terminal(&inert, tail->text, tail->length);
    for (char *rest = inert.data, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            texts_adopt(&lines, shortened(line, LONGEST_LINE));
    for (size_t i = lines.count > MOST_LINES ? lines.count - MOST_LINES : 0; i < lines.count; i++)
        buf_format(out, "    %s: %s\n", stream, lines.items[i]);
}

void last_output_keep(struct report *report, struct tally *tally, const struct json *result)
{
    if (tally->last_output > 0 || report->last_outputs.count == MOST_TRIALS)
        return;
    AUTO_BUF text = {0};
    add_stream(result, "stdout", &text);
    add_stream(result, "command_stderr", &text);
    add_stream(result, "stderr", &text);
    if (text.length == 0)
        return;
    texts_add(&report->last_outputs, buf_text(&text));
    tally->last_output = (uint8_t)report->last_outputs.count;
}

const char *last_output(const struct report *report, const struct tally *tally)
{
    return tally->last_output > 0 ? report->last_outputs.items[tally->last_output - 1] : "";
}

/* custody ps */

#include <errno.h>
#include <string.h>
#include <time.h>

#include "helper/base/quote.h"
#include "helper/stream/say.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/entries.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/resource/masking.h"

#define ROW "%-16s  %-10s  %-7s  %-20s  %s"

struct timestamp {
    char text[24];
};

static struct timestamp started_at(const struct journal *journal)
{
    struct timestamp stamp = {"-"};
    time_t started = (time_t)record_number(journal_header(journal), "started", 0);
    struct tm parts;
    if (started > 0 && gmtime_r(&started, &parts))
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

static const char *last_value(const struct journal *journal, const char *name)
{
    return record_get(journal_last(journal, name), name);
}

static void put_pid(struct json_writer *writer, const char *key, const struct journal *journal,
                    const char *name)
{
    int64_t pid = record_number(journal_last(journal, name), name, 0);
    if (pid > 0)
        json_put_integer(writer, key, pid);
    else
        json_put_raw(writer, key, NULL);
}

static void put_entry(struct json_writer *writer, const struct journal *journal,
                      const struct json *argv)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "run", journal->run);
    json_put_text(writer, "state", entry_state(journal));
    put_pid(writer, "pid", journal, "front");
    put_pid(writer, "keeper_pid", journal, "keeper");
    json_put_text(writer, "started", journal_header(journal) ? started_at(journal).text : NULL);
    json_put_text(writer, "containment", last_value(journal, "containment"));
    json_put_text(writer, "parent", last_value(journal, "parent"));
    json_put_value(writer, "argv", argv);
    AUTO_FREE char *reason = masked_copy(own_secrets(), last_value(journal, "reason"));
    json_put_text(writer, "reason", reason);
    json_end_object(writer);
}

static void print_row(const struct journal *journal, const struct json *argv)
{
    AUTO_BUF command = {0};
    for (const struct json *word = json_first(argv); json_text(word); word = word->next) {
        buf_add_text(&command, command.length ? " " : "");
        quote_shell(&command, word->text);
    }
    for (size_t i = 0; i < command.length; i++)
        if (command.data[i] == '\n')
            command.data[i] = ' ';
    const char *pid = journal_is_alive(journal) ? last_value(journal, "front") : NULL;
    print_line(ROW, journal->run, entry_state(journal), pid ? pid : "-", started_at(journal).text,
               buf_text(&command));
}

/* A service is shown as its stack, for as long as that has an entry. */
static bool is_part_of_stack(const struct journal *journal)
{
    const char *run = record_get(journal_header(journal), "stack");
    AUTO_JOURNAL stack = JOURNAL_CLOSED;
    return run && journal_open(&stack, journal->directory, run, NULL) == 0;
}

/* `writer` is NULL for the table. */
static void show(const char *directory, const char *run, struct json_writer *writer)
{
    struct error error;
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    int result = journal_open(&journal, directory, run, &error);
    if (result < 0) {
        if (result != -ENOENT)
            say(own_secrets(), "%s", error.text);
        return;
    }
    journal_read(&journal);
    if (is_part_of_stack(&journal))
        return;
    AUTO_JSON *argv = NULL;
    AUTO_FREE char *text = masked_strings(own_secrets(), last_value(&journal, "argv"));
    if (text)
        json_parse(text, strlen(text), &argv, NULL);
    if (writer)
        put_entry(writer, &journal, argv);
    else
        print_row(&journal, argv);
}

int command_ps(const struct options *options)
{
    AUTO_ENTRIES entries = {0};
    if (!entries_select(&entries, &options->arguments))
        return EXIT_USAGE;
    AUTO_BUF json = {0};
    struct json_writer writer = {.out = &json};
    json_begin_array(&writer, NULL);
    if (!options->json && entries.runs.count > 0)
        print_line(ROW, "RUN", "STATE", "PID", "STARTED", "COMMAND");
    for (size_t i = 0; i < entries.runs.count; i++)
        show(entries.directory, entries.runs.items[i], options->json ? &writer : NULL);
    json_end_array(&writer);
    if (options->json)
        print_json(&json);
    return EXIT_SUCCESS;
}

/* Whatever an entry holds, a record can be added to it and read back. Nothing is released. */
#include <unistd.h>

#include "teardown/journal/journal.h"
#include "tests/fuzz/fuzz.h"

static bool are_equal(const struct record *a, const struct record *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!text_equal(a->fields[i].name, b->fields[i].name) ||
            !text_equal(a->fields[i].value, b->fields[i].value))
            return false;
    return a->count == b->count;
}

/* A value that was cut short would name something else, and a sweep acts on what is named. */
static void check_nothing_is_cut(struct bytes line)
{
    AUTO_RECORD record = {0};
    AUTO_JSON *object = NULL;
    if (record_decode(&record, line.data, line.length) < 0)
        return;
    CHECK(json_parse(line.data, line.length, &object, NULL) == 0);
    for (const struct json *member = json_first(object); member; member = member->next) {
        const char *value = record_get(&record, member->key);
        CHECK(!value ||
              (strlen(member->key) == member->key_length && strlen(value) == member->length));
    }
}

static void check_round_trip(const struct record *record)
{
    AUTO_BUF line = {0};
    AUTO_RECORD again = {0};
    record_encode(record, NULL, &line);
    CHECK(strchr(line.data, '\n') == line.data + line.length - 1);
    CHECK(record_decode(&again, line.data, line.length) == 0 && are_equal(record, &again));
    CHECK(record_number(record, "version", 0) >= 0);
}

void fuzz(struct bytes input)
{
    for (struct bytes rest = input; rest.length > 0;)
        check_nothing_is_cut(take_until(&rest, "\n"));
    AUTO_JOURNAL writer = {.directory_fd = -1, .fd = file_of(input)};
    journal_read(&writer);
    size_t count = writer.count;
    bool was_damaged = writer.damaged;

    AUTO_RECORD added = {0};
    AUTO_FREE char *value = text_copy_bytes(input.data, input.length < 64 ? input.length : 64);
    journal_begin_holding(&added, "directory", value, NULL);
    CHECK(journal_append(&writer, &added, JOURNAL_VOLATILE, NULL) == 0);

    AUTO_JOURNAL reader = {.directory_fd = -1, .fd = dup(writer.fd)};
    journal_read(&reader);
    CHECK(reader.count > count && are_equal(journal_last(&reader, "own"), &added));
    CHECK(was_damaged || !reader.damaged);
    for (size_t i = 0; i < count; i++) {
        CHECK(are_equal(writer.records[i], reader.records[i]));
        check_round_trip(reader.records[i]);
    }
    journal_read(&writer);
    CHECK(writer.count == reader.count && writer.damaged == reader.damaged);
}

/* A batch's file gives the same trials however it was saved. Their options are read but never
 * completed, since that opens files and runs plugins. */
#include "helper/base/utf8.h"
#include "supervisor/batch/spec.h"
#include "tests/fuzz/fuzz.h"

static void note_trial(const struct input *input, const struct entry *entry, struct buf *seen)
{
    AUTO_OPTIONS batch = {0};
    AUTO_SPEC spec = {0};
    struct error error = {0};
    AUTO_TEMPLATE template = {0};
    options_init(&batch, COMMAND_BATCH);
    CHECK(option_apply(&batch, option_find(COMMAND_BATCH, "env"), "A=1", NULL) == 0);
    if (input_template(input, entry, &template, &error) < 0 ||
        spec_make(&spec, &batch, &template, entry, &error) < 0) {
        CHECK(error.text[0]);
        return;
    }
    buf_format(seen, "%u %s %llx\n", entry->line, spec.id, (unsigned long long)spec.hash);
    const struct texts *words = &spec.options.arguments;
    CHECK(spec.id[0] && strlen(spec.id) <= SPEC_MAX_ID && words->count > 0);
    CHECK(input->is_json || text_equal(words->items[words->count - 1], template.script));
}

static void read_trials(struct bytes saved, struct buf *seen)
{
    AUTO_CLOSE int file = file_of(saved);
    AUTO_FREE char *path = path_of(file);
    struct input input = {.params = &(struct texts){0}};
    struct entry entry = {0};
    struct error error = {0};
    if (input_read(&input, path, &error) < 0)
        CHECK(error.text[0]);
    else
        for (; input_next(&input, &entry, NULL) > 0; input_skip_template(&entry))
            note_trial(&input, &entry, seen);
    CHECK(error.text[0] || entry.ordinal == input.count);
    input_close(&input);
}

static void add_unit(struct buf *out, uint32_t unit, bool is_big)
{
    buf_add(out, (char[]){(char)(unit >> 8 * is_big), (char)(unit >> 8 * !is_big)}, 2);
}

static void save_as_utf16(struct bytes text, bool is_big, struct buf *out)
{
    while (text.length > 0) {
        uint32_t character = 0;
        take(&text, utf8_decode(text.data, text.length, &character));
        if (out->length == 0 && character != 0xFEFF)
            add_unit(out, 0xFEFF, is_big);
        if (character > 0xFFFF)
            add_unit(out, 0xD800 + ((character - 0x10000) >> 10), is_big);
        add_unit(out, character > 0xFFFF ? 0xDC00 + (character & 0x3FF) : character, is_big);
    }
}

void fuzz(struct bytes input)
{
    AUTO_BUF trials = {0};
    read_trials(input, &trials);
    if (!utf8_is_valid(input.data, input.length) || memchr(input.data, 0, input.length))
        return;
    AUTO_BUF wide = {0};
    AUTO_BUF again = {0};
    save_as_utf16(input, choose(2), &wide);
    read_trials(bytes_of(&wide), &again);
    CHECK(same_bufs(&trials, &again));
}

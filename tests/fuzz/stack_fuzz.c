/* A stack's file gives services in an order that can start, or a mistake with its line. Their
 * options are read but never completed, since that opens files. */
#include "supervisor/stack/file.h"
#include "tests/fuzz/fuzz.h"

#define HANDSHAKES "{\"db\": {\"port\": 1, \"url\": \"a 'b' $(c)\", \"list\": [1], \"pid\": null}}"

static bool has_line(const struct error *error)
{
    const char *rest = text_after(error->text, "f:");
    return rest && *rest >= '1' && *rest <= '9';
}

static void read_options(const struct stack_file *file, size_t index, const struct json *handshakes)
{
    AUTO_OPTIONS options = {0};
    struct error error = {0};
    options_init(&options, COMMAND_HELPER);
    if (stack_service_options(file, index, handshakes, &options, &error) < 0)
        CHECK(has_line(&error));
    else
        CHECK(options.arguments.count > 0 && options.directory[0] == '/');
}

void fuzz(struct bytes input)
{
    AUTO_BUF text = {0};
    AUTO_STACK_FILE file = {0};
    AUTO_JSON *handshakes = NULL;
    struct error error = {0};
    buf_add(&text, input.data, input.length);
    if (stack_file_parse(&file, "f", &text, &error) < 0) {
        CHECK(has_line(&error));
        return;
    }
    CHECK(file.count > 0 && file.count <= STACK_MAX_SERVICES);
    CHECK(json_parse(HANDSHAKES, strlen(HANDSHAKES), &handshakes, NULL) == 0);
    for (size_t i = 0; i < file.count; i++) {
        const struct numbers *after = &file.services[i].after;
        for (size_t j = 0; j < after->count; j++)
            CHECK((size_t)after->items[j] < i && stack_is_after(&file, i, (size_t)after->items[j]));
        read_options(&file, i, NULL);
        read_options(&file, i, handshakes);
    }
}

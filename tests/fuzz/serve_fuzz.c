/* A request is refused with a reason, or is read as it was written. No run is started. */
#include <signal.h>

#include "supervisor/serve/request.h"
#include "teardown/journal/state.h"
#include "tests/fuzz/fuzz.h"

static void check_keys_are_whole(const struct json *object)
{
    for (const struct json *item = json_first(object); item; item = item->next)
        CHECK(json_get(object, item->key) == item);
}

static void check_start(const struct request *request)
{
    const struct options *options = &request->options;
    CHECK(options->command & COMMANDS_SUPERVISING);
    size_t count = 0;
    for (const struct json *word = json_first(json_get(request->document, "argv")); word;
         word = word->next)
        CHECK(text_equal(options->arguments.items[count++], json_text(word)));
    CHECK(count == options->arguments.count);
    check_keys_are_whole(json_get(request->document, "options"));
    for (size_t i = 0; i < options->given.count; i++)
        CHECK(json_get(json_get(request->document, "options"), options->given.items[i]));
    CHECK(options->timeout > 0 && options->grace >= 0 && options->tail >= 0);
    /* The server's own stdin and stdout carry the protocol. */
    for (size_t i = 0; i < COUNT_OF(request->streams); i++)
        CHECK(request->streams[i].fd == -1 || request->streams[i].fd >= 2);
}

void fuzz(struct bytes input)
{
    AUTO_REQUEST request = {0};
    struct error error = {0};
    if (request_parse(&request, input.data, input.length, &error) < 0 ||
        (request.op <= OP_RETRY && request_read_details(&request, &error) < 0)) {
        CHECK(error.text[0]);
        return;
    }
    CHECK(request.id[0] && strlen(request.id) <= 128);
    check_keys_are_whole(request.document);
    if (request.op == OP_START)
        check_start(&request);
    CHECK(request.op != OP_RETRY || run_id_is_valid(request.run));
    CHECK(request.op != OP_SIGNAL || (request.signal >= 1 && request.signal <= SIGRTMAX));
}

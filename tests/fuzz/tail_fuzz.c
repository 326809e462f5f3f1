/* Messages and tails, which are masked by shape too. A tail is bounded and inert. */
#include "helper/mask/heuristics.h"
#include "helper/mask/tail.h"
#include "tests/fuzz/script.h"

static void check_heuristics(struct bytes text)
{
    AUTO_SPANS found = {0};
    heuristics_find(text.data, text.length, &found);
    for (size_t i = 0; i < found.count; i++) {
        CHECK(found.items[i].start < found.items[i].end && found.items[i].end <= text.length);
        CHECK(i == 0 || found.items[i - 1].end <= found.items[i].start);
    }
}

static void render(const struct script *script, size_t limit, size_t skipped, bool in_pieces,
                   struct buf *out)
{
    struct tail *tail = tail_new(limit);
    tail_skip(tail, skipped);
    for (struct bytes text = bytes_of(&script->text); text.length > 0;) {
        struct bytes piece = in_pieces ? take_some(&text) : take(&text, SIZE_MAX);
        tail_feed(tail, piece.data, piece.length);
    }
    CHECK(tail_total(tail) == skipped + script->text.length);
    tail_render(tail, script->secrets, out);
    tail_free(tail);
}

void fuzz(struct bytes input)
{
    check_heuristics(input);
    AUTO_SCRIPT script = script_read(input);
    AUTO_BUF message = {0};
    mask_message(script.secrets, buf_text(&script.text), script.text.length, &message);
    script_check_masked(&script, &message);

    AUTO_BUF at_once = {0};
    AUTO_BUF in_pieces = {0};
    size_t limit = choose(512);
    size_t skipped = choose(2);
    render(&script, limit, skipped, false, &at_once);
    render(&script, limit, skipped, true, &in_pieces);
    CHECK(same_bufs(&at_once, &in_pieces));
    CHECK(at_once.length <= limit && is_inert(bytes_of(&at_once), "\n\t"));
}

/* One long feed goes through the block filter and leaps; single bytes never do. Both must give the
 * same.
 */
#include "helper/mask/stream.h"
#include "tests/fuzz/script.h"

static void mask_in_pieces(const struct script *script, size_t size, struct buf *out)
{
    struct mask_stream *stream = mask_stream_new(script->secrets);
    mask_stream_hold_pieces(stream);
    for (struct bytes text = bytes_of(&script->text); text.length > 0;) {
        struct bytes piece = size ? take(&text, size) : take_some(&text);
        /* An allocation of its own, so that reading past either end is seen. */
        AUTO_FREE char *copy = memcpy(memory_new(piece.length), piece.data, piece.length);
        mask_stream_feed(stream, copy, piece.length, out);
    }
    mask_stream_finish(stream, out);
    mask_stream_free(stream);
}

void fuzz(struct bytes input)
{
    AUTO_SCRIPT script = script_read(input);
    AUTO_BUF at_once = {0};
    AUTO_BUF by_bytes = {0};
    AUTO_BUF in_pieces = {0};
    mask_in_pieces(&script, SIZE_MAX, &at_once);
    mask_in_pieces(&script, 1, &by_bytes);
    mask_in_pieces(&script, 0, &in_pieces);
    CHECK(same_bufs(&at_once, &by_bytes));
    CHECK(same_bufs(&at_once, &in_pieces));
    script_check_masked(&script, &at_once);
}

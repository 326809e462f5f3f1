/* Masks secrets and token formats in a stream. Text with no secret passes byte for byte. Only bytes
 * that could begin a secret, or 4 or more from inside one, are held back, and a line end is never
 * held before 8 bytes have matched. How the stream was split decides only whether the first 3 bytes
 * of a piece from inside a secret are masked with the rest. */
#pragma once

#include "helper/mask/secrets.h"

struct mask_stream;

/* `secrets` must outlive the stream. Secrets added later apply from the next feed on. */
struct mask_stream *mask_stream_new(struct secrets *secrets);
void mask_stream_free(struct mask_stream *stream);

/* Before the first feed, where no prompt is waited for: makes the split change nothing about a
 * known secret. */
void mask_stream_hold_pieces(struct mask_stream *stream);

/* Adds to `out` all that can be decided so far. */
void mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t length,
                      struct buf *out);

/* The stream has ended: what was held passes. */
void mask_stream_finish(struct mask_stream *stream, struct buf *out);

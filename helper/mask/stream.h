/* Masks known secrets in a stream. How the stream was split changes nothing, and text with no
 * secret passes byte for byte. Only bytes that could begin a secret are held back, and a line end
 * is never held before 8 bytes have matched. */
#pragma once

#include "helper/mask/secrets.h"

struct mask_stream;

/* `secrets` must outlive the stream. Secrets added later apply from the next feed on. */
struct mask_stream *mask_stream_new(struct secrets *secrets);
void mask_stream_free(struct mask_stream *stream);

/* Adds to `out` all that can be decided so far. */
void mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t length,
                      struct buf *out);

/* The stream has ended: what was held passes, or is masked if it is 8 bytes or more of a secret. */
void mask_stream_finish(struct mask_stream *stream, struct buf *out);

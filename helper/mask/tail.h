/* The last bytes of a stream, in flat memory. They are masked when read, so a secret that is
 * learned late is masked too. */
#pragma once

#include <stdint.h>

#include "helper/mask/secrets.h"

struct tail;

/* Memory is touched only as bytes arrive. */
struct tail *tail_new(size_t limit);
void tail_free(struct tail *tail);

/* Says that `count` bytes went by unseen, so what comes next may begin inside a secret. */
void tail_skip(struct tail *tail, uint64_t count);

void tail_feed(struct tail *tail, const char *bytes, size_t length);

/* How many bytes the stream has had. */
uint64_t tail_total(const struct tail *tail);

/* Adds the bytes that it holds, which may be more than `limit`. */
void tail_copy_unmasked(const struct tail *tail, struct buf *out);

/* Adds at most `limit` bytes to `out`: masked as a message is, then cut; valid UTF-8 and inert on
 * a terminal. Returns whether
 * earlier output was left out. */
bool tail_render(const struct tail *tail, struct secrets *secrets, struct buf *out);

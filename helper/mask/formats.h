/* Finds tokens of well-known formats, and PEM private keys. The formats are in token_table.c. */
#pragma once

#include "helper/base/buf.h"
#include "helper/mask/spans.h"

/* Adds the tokens in a text that is complete in memory. */
void formats_find(const char *bytes, size_t length, struct spans *found);

/* Masks them in a stream. It holds back only a last word that may yet become a token, and never a
 * line end. So that typing is echoed at once, a word is not held before its fourth byte: when a
 * write ends there, that much of a token's public prefix shows before the mask. */
struct format_filter;

struct format_filter *format_filter_new(void);
void format_filter_free(struct format_filter *filter);

/* Adds to `out` all that can be decided so far. */
void format_filter_feed(struct format_filter *filter, const char *bytes, size_t length,
                        struct buf *out);

/* The stream has ended: adds what was held. */
void format_filter_finish(struct format_filter *filter, struct buf *out);

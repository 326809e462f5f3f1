/* Keeps other people's text from acting on a shell, a terminal or a URL. */
#pragma once

#include "helper/base/buf.h"

/* Adds `word` so that a POSIX shell reads it back as one word. Plain words stay bare. */
void quote_shell(struct buf *out, const char *word);

/* Adds valid UTF-8 that does nothing to a terminal. LF and tab pass; other control characters
 * (C0, DEL, C1, bidirectional overrides) are spelled out, and invalid bytes become U+FFFD. */
void quote_terminal(struct buf *out, const char *bytes, size_t length);

/* Adds `text` with all but unreserved characters percent-encoded. */
void quote_url(struct buf *out, const char *text);

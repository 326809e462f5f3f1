/* Finds patterns in a stream, as written and under any nesting of backslash and percent escapes up
 * to a limit. What it finds does not depend on how the stream is split. */
#pragma once

#include "helper/mask/cursor.h"

#define SCANNER_MAX_NESTING 5

struct scanner;

/* `position` is that of the first byte to come. The patterns must not change from here on. */
struct scanner *scanner_new(struct search search, uint64_t position);
void scanner_free(struct scanner *scanner);

void scanner_feed(struct scanner *scanner, const char *bytes, size_t length);

/* The stream has ended, so an unfinished escape was none. */
void scanner_finish(struct scanner *scanner);

/* Nothing that is found from now on will begin before this position, but for the first bytes of
 * a window in an eager search. */
uint64_t scanner_hold(const struct scanner *scanner);

/* A new scanner that is fed from this position on misses nothing. Never after the hold. */
uint64_t scanner_reach(const struct scanner *scanner);

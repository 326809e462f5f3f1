/* What the fuzz targets share. A target only parses: it never opens, signals, executes or connects
 * to anything that its input names, outside a folder that it has made. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "helper/base/fd.h"
#include "helper/base/json_writer.h"

#define CHECK(property) ((property) ? (void)0 : check_failed(#property, __FILE__, __LINE__))
_Noreturn void check_failed(const char *property, const char *file, int line);

struct bytes {
    const char *data;
    size_t length;
};

/* Each target defines it. */
void fuzz(struct bytes input);

struct bytes bytes_of(const struct buf *buf);
bool same(struct bytes a, struct bytes b);
bool same_bufs(const struct buf *a, const struct buf *b);

/* Takes what comes before the next `separator`, or all that is left. */
struct bytes take_until(struct bytes *input, const char *separator);

/* Takes at most `count` bytes. */
struct bytes take(struct bytes *input, size_t count);

/* Takes a piece whose size is mostly small, and never 0 while there is more. */
struct bytes take_some(struct bytes *input);

/* A number under `bound`. The same input gives the same numbers. */
size_t choose(size_t bound);

/* A descriptor for a file in memory that holds the bytes, and is open for appending. */
int file_of(struct bytes bytes);

/* A path by which this process can open that file, to be freed. */
char *path_of(int fd);

/* Valid UTF-8 with no control character but those `allowed`. */
bool is_inert(struct bytes text, const char *allowed);

/* The text must be JSON that custody can read back from a result. Returns it, to be freed. */
struct json *parsed(const struct buf *text);

/* What the product writes to stdout and stderr goes to these two from now on; NULL ends that. */
void capture(struct buf *streams);

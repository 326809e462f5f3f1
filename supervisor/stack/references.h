/* Filling in {db.port}, a value of another service's handshake. */
#pragma once

#include "helper/base/utf8.h"
#include "supervisor/stack/file.h"

#define STACK_NAME_BYTES ASCII_ALPHANUMERIC "-_"

/* A service whose options are being put together. */
struct service_draft {
    const struct stack_file *file;
    size_t index;
    const struct json *handshakes; /* NULL before anything has started */
    struct options *options;
    struct error *error;
};

/* Adds `text`, which is on that line of the file, to `out`. Returns how many references it has;
 * with no handshakes they are checked, and stay as they are. A value that a shell might act on
 * reaches shell text through a variable, which is added to the options. */
int references_fill(const struct service_draft *draft, const char *text, size_t line, bool is_shell,
                    struct buf *out);

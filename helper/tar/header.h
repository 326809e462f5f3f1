/* The header of an entry in a tar archive. It is written as pax, and read as pax, ustar or GNU. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "helper/base/buf.h"

#define TAR_BLOCK 512
#define TAR_CHUNK (256 << 10)
#define TAR_MAX_DEPTH 256
#define TAR_MAX_EXTENSION (1 << 20)

enum tar_type {
    TAR_FILE = '0',
    TAR_HARD_LINK = '1',
    TAR_SYMLINK = '2',
    TAR_FOLDER = '5',
    TAR_LONG_TARGET = 'K',
    TAR_LONG_PATH = 'L',
    TAR_PAX_GLOBAL = 'g',
    TAR_PAX = 'x',
};

struct tar_entry {
    char type;
    char *path;
    char *target; /* of a link */
    mode_t mode;
    int64_t size; /* of the data that follows */
    struct timespec modified;
};

/* Is told how many more bytes of files were copied. */
typedef void tar_progress(size_t count);

void tar_entry_free(struct tar_entry *entry);

/* How many zeros follow `size` bytes of data. */
size_t tar_padding(int64_t size);

void tar_header_write(struct buf *out, const struct tar_entry *entry);

/* Fills an empty entry in, and says whether the block was a valid header. */
bool tar_header_parse(const char block[static TAR_BLOCK], struct tar_entry *entry);

/* Applies the data of a TAR_PAX header to the entry after it, and says whether it was valid. */
bool tar_header_apply_pax(const struct buf *records, struct tar_entry *entry);

/* Reads the entries of a tar archive that is not trusted. Functions fail with -EBADMSG if it is
 * malformed, and with -ENODATA if it is cut short. */
#pragma once

#include "helper/tar/header.h"

/* Start from {.fd = ...}. */
struct tar_reader {
    int fd;
    struct tar_entry entry;
    int64_t left; /* of the entry's data */
    char *chunk;
    size_t start;
    size_t end;
};

void tar_reader_free(struct tar_reader *reader);

/* Moves to the next entry. Returns 1; or 0 at the archive's end, once the input has ended too. */
int tar_reader_next(struct tar_reader *reader);

/* Points at the next piece of the entry's data, and returns its length; 0 when there is no more. */
ssize_t tar_reader_data(struct tar_reader *reader, const char **bytes);

#include "supervisor/batch/index.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/file.h"

int index_open(struct index *index, uint32_t count, struct error *error)
{
    *index = (struct index){file_open_unnamed(), 2 * (uint64_t)count + 1};
    return index->fd < 0 ? error_from_errno(error, "cannot make a temporary file") : 0;
}

/* What was never written reads as zeros, or not at all. */
static int probe(const struct index *index, struct indexed *trial, off_t *place,
                 struct error *error)
{
    for (uint64_t at = (trial->id_hash >> 16) % index->size;; at = (at + 1) % index->size) {
        struct indexed there = {0};
        *place = (off_t)(at * sizeof there);
        if (pread(index->fd, &there, sizeof there, *place) < 0)
            return error_from_errno(error, "cannot read a temporary file");
        if (there.ordinal == 0)
            return 0;
        if (there.id_hash == trial->id_hash) {
            *trial = there;
            return 1;
        }
    }
}

int index_find(const struct index *index, struct indexed *trial, struct error *error)
{
    off_t place;
    return probe(index, trial, &place, error);
}

int index_add(const struct index *index, struct indexed *trial, struct error *error)
{
    off_t place;
    int result = probe(index, trial, &place, error);
    errno = ENOSPC;
    if (result == 0 && pwrite(index->fd, trial, sizeof *trial, place) != sizeof *trial)
        return error_from_errno(error, "cannot write a temporary file");
    return result;
}

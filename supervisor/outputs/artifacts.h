/* Keeping what a trial put in $CUSTODY_ARTIFACTS: regular files only, masked, up to a limit. */
#pragma once

#include "supervisor/run/run.h"

/* Files and folders together. */
#define ARTIFACTS_MAX_ENTRIES 10000
#define ARTIFACTS_MAX_DEPTH 32

/* Start from {0}. */
struct artifacts {
    int64_t files;
    int64_t bytes;
    int64_t masked; /* how many of the files differ from the trial's, because they had a secret */
    struct error left_out; /* why the first was that is not kept; its code is 0 if all are */
    int failure;           /* an errno that says that the destination cannot be written; or 0 */
};

/* Removes the folder of artifacts from the open folder of outputs if it is empty, as most are.
 * Returns whether there is something to keep. */
bool artifacts_exist(int folder);

/* Copies them to `destination`, which is made with the first file. */
void artifacts_keep(const struct run *run, int folder, const char *destination,
                    struct artifacts *artifacts);

/* Notes why one is not kept, unless another has been noted. `code` is EFBIG for the size limit,
 * E2BIG for the count, ELOOP for a link, or any other errno. */
void artifacts_leave_out(struct error *left_out, const char *path, int code);

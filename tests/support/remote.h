/* What the ssh and apptainer backends need: another account to log in to, and an image. */
#pragma once

#include "tests/support/sshd.h"

/* Starts an sshd, and sets $THERE to the options that reach it. A login runs ssh/login, which may
 * be rewritten. It has remote/tmp as its TMPDIR, and remote/bin first on its PATH, with `mark` and
 * `await` and, if asked for, custody. */
void need_remote(bool has_custody);

/* Skips unless Apptainer can run here. Then makes the folder `image` from busybox, and keeps
 * Apptainer's own files in the folder `apptainer`. */
void need_apptainer(void);

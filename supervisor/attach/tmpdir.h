/* --tmpdir: a private TMPDIR, which the release removes. */
#pragma once

#include "supervisor/run/run.h"

extern const struct attachment tmpdir_attachment;

/* Sets TMPDIR, if the run has one of its own. */
void tmpdir_export(const struct run *run, struct texts *environment);

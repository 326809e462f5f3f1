/* `custody sandbox` and `custody exec` are runs whose command is a driver: a fork of the keeper
 * that stands in, here, for what runs inside. So signals, timeouts, masking and the receipt are
 * those of any run. For other commands, nothing here does anything. */
#pragma once

#include "helper/tree/spawn.h"
#include "supervisor/run/run.h"
#include "teardown/resource/verdict.h"

/* In the front, before its streams are set up. For `exec`: reaches the held sandbox, and adds its
 * secrets to `secrets`. */
int sandboxing_connect(struct run *run, struct texts *secrets, struct error *error);

/* In the front, before it is a subreaper: sets aside the way to start a shared sandbox. */
int sandboxing_look_ahead(struct run *run, struct error *error);

/* In the keeper: makes the private folder, and the socket of a hold. */
int sandboxing_prepare(struct run *run, struct error *error);

/* Has `spawn` start the driver in place of a program. */
void sandboxing_plan(struct run *run, struct spawn *spawn);

/* Once the driver has started. */
void sandboxing_close_inherited(struct run *run);

/* What the driver's exit means, where it is not simply the end of the command; else EVENT_COUNT. */
enum event sandboxing_explain_exit(struct run *run);

/* Once the tree is empty. For `exec`: waits until the command is known to have ended inside. */
void sandboxing_finish(struct run *run, struct outcome *outcome);

/* The caller's side of `custody exec`. The held sandbox owns the command, so nothing of it is in
 * this run's entry: when the connection closes, for whatever reason, the sandbox ends it. */
#pragma once

#include "supervisor/run/run.h"
#include "supervisor/sandbox/wire.h"
#include "teardown/resource/verdict.h"

int exec_client_connect(struct run *run, struct texts *secrets, struct error *error);

/* Fails if the hold had ended, and ends the run if its timeout passed before the hold answered.
 * Neither is a refusal, so that there is a receipt to say so. */
int exec_client_prepare(struct run *run, struct error *error);

/* Sets a driver's process up. Returns the descriptor for its signals, or a negative number. */
int exec_client_init(const struct run *run);

/* Has the hold run the request on descriptors 0, 1 and 2, and passes signals on to it. Fills in the
 * driver's report, and returns the status. */
int exec_client_ask(const struct run *run, const struct wire_request *request, int signals);

/* The driver. `context` is the struct run. Returns the status to exit with. */
int exec_client_main(void *context);

/* Has the command ended if the driver did not see it end, and adds what is known of that. */
void exec_client_finish(struct run *run, struct outcome *outcome);

/* Taking in what the server says. Failures are negative errnos, explained in the run's error. */
#pragma once

#include "supervisor/lib/run.h"

/* Waits for the hello of the server that `program` should be, and checks it. */
int events_greet(custody_run *run, const char *program);

/* Takes in one event. Any failure but -ETIMEDOUT and -ENOMEM becomes the run's `failure`.
 * -ETIMEDOUT is not explained, since it is no failure to a caller that did not mean to wait. */
int events_take(custody_run *run, usec_t deadline);

/* Puts how a released run ended in its error, and returns -code. */
int events_explain_end(custody_run *run, int code);

/* The custody_stage bits of the events so far. */
int events_stages(const custody_run *run);

/* A member of an event; NULL if the event has not come, or `run` is NULL. */
const struct json *events_get(const custody_run *run, enum event_kind kind, const char *key);

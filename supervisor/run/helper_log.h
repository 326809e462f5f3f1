/* The file that --log names: a helper's stdout and stderr, masked, a whole line at a time. */
#pragma once

#include "helper/base/loop.h"
#include "supervisor/run/run.h"

/* In the front. Sets the run's `log`. */
int helper_log_open(struct run *run, struct error *error);
void helper_log_free(struct helper_log *log);

/* `stream` is STREAM_OUT or STREAM_ERR. */
void helper_log_feed(struct run *run, enum stream stream, const char *bytes, size_t length);

void helper_log_watch(struct helper_log *log, struct loop *loop);

/* Writes what has been waiting for the handshake, if that has come. */
void helper_log_settle(struct run *run);

/* Both streams have ended. */
void helper_log_finish(struct run *run);

/* Gives the reader of a pipe a moment to take the rest. */
void helper_log_drain(struct helper_log *log);

/* The errno with which the log was given up, the first time that it is asked for; otherwise 0. */
int helper_log_take_failure(struct helper_log *log);

/* A helper's stdout and stderr, without colours, on their way to its --log. With --ready they also
 * go to the tail, and to whoever waits for a line. */
#pragma once

#include "supervisor/run/run.h"

/* In the front: opens the pumps of both streams, the tail and the log. */
int helper_output_open(struct run *run, struct error *error);
void helper_output_free(struct run *run);

/* Says the tail, if there is anything in it: all of it, or with `is_brief` its last few lines. */
void helper_output_show(struct run *run, bool is_brief);

/* From now on `handler` gets each line of either stream of a --ready helper, not masked, and cut
 * at 64K. NULL ends that. It is called in the middle of a read, and must not read the streams. */
void helper_output_listen(struct run *run, line_handler *handler, void *context);

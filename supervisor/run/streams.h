/* Which of the command's streams go through custody, and where they and custody's own words go. */
#pragma once

#include "supervisor/run/run.h"

void streams_init(struct run *run);
void streams_free(struct run *run);

/* In the front, which keeps a spare reading end of each pipe so that it can take over. */
int streams_open(struct run *run, struct error *error);

/* The same for the --exec command, in the keeper. */
int streams_open_exec(struct run *run, struct error *error);

/* Closes every descriptor that only a command should have, so that its peers see it close them. */
void streams_close_inherited(struct run *run, bool keep_input);

/* In the front: lets go of all but the spare ends. */
void streams_stand_by(struct run *run, bool keep_input);

/* In the front: starts reading the spare ends, in the middle of whatever was being written. */
void streams_take_over(struct run *run);

void streams_watch(struct run *run, struct loop *loop);

/* After each turn: passes a closed reader on to the command, and an end of file on to the reader.
 */
void streams_settle(struct run *run);

/* Reads what is in the pipes now. */
void streams_catch_up(struct run *run);

/* Catches up, and ends every stream. */
void streams_finish(struct run *run);

/* After the release, which no reader may delay: writes the rest of a helper's --log. */
void streams_drain_log(struct run *run);

/* Whether a write of the command's output failed, for another reason than that its reader had gone.
 */
bool streams_have_lost_output(const struct run *run);

/* How many bytes are waiting for a reader. */
size_t streams_pending(const struct run *run);

/* Gives the reporter a line: "custody: ", then the text, masked and inert. */
void streams_say(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* Gives the reporter text that is already masked and inert. */
void streams_show(struct run *run, const struct buf *text);

/* For a reporter's `message`: one writes to stderr, and the other adds to the run's `said`. */
void streams_write_message(struct run *run, const struct buf *lines);
void streams_keep_message(struct run *run, const struct buf *lines);

/* For a remote reporter's `refused`: sends the error, masked, on the channel. */
void streams_send_refusal(struct run *run, const struct error *error);

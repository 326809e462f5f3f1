/* A runner's end of its command's three streams: pipes, or a terminal. */
#pragma once

#include "bridge/sandbox/runner/protocol.h"
#include "bridge/sandbox/runner/relay.h"

struct runner_streams {
    struct relay relays[CHANNEL_CONTROL];
    int command_ends[CHANNEL_CONTROL];
    int terminal; /* the runner's end, or -1 */
    ino_t input;  /* the inode of the command's stdin */
    bool has_typed_end;
};

/* Takes the three channels over. `owner` can open the streams again, as /dev/stdout. */
int runner_streams_open(struct runner_streams *streams, const struct runner_job *job, int *channels,
                        uid_t owner, struct error *error);

/* In the command's process, which leads a session. */
int runner_streams_place(const struct runner_streams *streams, struct error *error);

/* In the runner, once the command has started. */
void runner_streams_hand_over(struct runner_streams *streams);

void runner_streams_watch(struct runner_streams *streams, struct loop *loop);

/* After a turn of the loop. Returns whether the output that is to be passed on has been. */
bool runner_streams_settle(struct runner_streams *streams);

/* Ends the input, and passes on only the output that is waiting now. */
void runner_streams_cut(struct runner_streams *streams);

/* Whether a process can still write to one of them. */
bool runner_streams_are_held(const struct runner_streams *streams);

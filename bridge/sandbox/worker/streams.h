/* A worker's end of its command's three streams: pipes, or a terminal. */
#pragma once

#include "bridge/sandbox/worker/protocol.h"
#include "bridge/sandbox/worker/relay.h"

struct worker_streams {
    struct relay relays[CHANNEL_CONTROL];
    int command_ends[CHANNEL_CONTROL];
    int terminal; /* the worker's end, or -1 */
    ino_t input;  /* the inode of the command's stdin */
    bool has_typed_end;
};

/* Takes the three channels over. `owner` can open the streams again, as /dev/stdout. */
int worker_streams_open(struct worker_streams *streams, const struct worker_job *job, int *channels,
                        uid_t owner, struct error *error);

/* In the command's process, which leads a session. */
int worker_streams_place(const struct worker_streams *streams, struct error *error);

/* In the worker, once the command has started. */
void worker_streams_hand_over(struct worker_streams *streams);

void worker_streams_watch(struct worker_streams *streams, struct loop *loop);

/* After a turn of the loop. Returns whether the output that is to be passed on has been. */
bool worker_streams_settle(struct worker_streams *streams);

/* Ends the input, and passes on only the output that is waiting now. */
void worker_streams_cut(struct worker_streams *streams);

/* Whether a process can still write to one of them. */
bool worker_streams_are_held(const struct worker_streams *streams);

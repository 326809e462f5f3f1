/* Asking the run's processes to stop, and then killing them, in the order that programs expect. */
#pragma once

#include "supervisor/run/run.h"

/* The signal that ended the run, with --stop-signal in place of TERM. */
int stopping_signal(const struct run *run);

/* Signals a helper's --exec command. The rest of its group follows, as below. */
void stopping_ask_exec(struct run *run, usec_t grace);

/* Ends what is left of the --exec command's group, and closes the stdin of a helper that gave its
 * own handshake. Any other knows nothing of that convention. */
void stopping_ask_helper(struct run *run);

/* Signals the helper alone: its children may be the very commands that tear things down. */
void stopping_signal_helper(struct run *run);

/* Signals the tree. Where someone asked the run to end, the command goes first, and the rest follow
 * once it has gone or half of `grace` has passed. */
void stopping_ask_tree(struct run *run, usec_t grace);

/* When stopping_continue() next has something to do, or NEVER. */
usec_t stopping_next_step(const struct run *run);

/* Sends the signals that have become due. */
void stopping_continue(struct run *run);

/* Sends KILL to the command and to a helper's --exec command. Returns whether one was running. */
bool stopping_kill_commands(struct run *run);

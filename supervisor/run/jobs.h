/* Job control. The command has a process group of its own, which the user's shell knows nothing of,
 * so stops, continues and the terminal are carried between that group and custody's job. */
#pragma once

#include "supervisor/run/run.h"

/* In the keeper. */

/* Acts on a forwarded signal, or on the job stopping or going on. */
void jobs_obey(struct run *run, struct message message);

/* Lends the terminal to a command that stopped for want of it, or has the job stop with it. */
void jobs_follow_children(struct run *run);

/* Once the tree is empty: leaves the terminal as the shell expects to find it. */
void jobs_return_terminal(struct run *run);
void jobs_wake_front(const struct run *run);

/* In the front. */

/* Another program of the job wants the terminal. Returns whether it could be given it. */
bool jobs_yield_terminal(struct run *run);

/* Stops as the command did, and tells the keeper when it goes on. */
void jobs_suspend(struct run *run, struct message message);

/* If Ctrl-C or Ctrl-\ killed the command, dies of it too: only that stops a shell's loop. */
void jobs_share_fate(const struct run *run);

/* Before the front exits: continues a pager that stopped for the terminal as the command ended.
 * A shell that hears of the exit before it hears of that takes the whole job for stopped. */
void jobs_leave_running(struct run *run);

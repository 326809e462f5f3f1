/* Ending a command's processes from inside a sandbox, where root may lack CAP_KILL. */
#pragma once

#include "helper/tree/tree.h"

/* Sends the signal to that child. */
void ending_signal_one(pid_t pid, int signal);

/* Sends the signal to each descendant. SIGKILL is to be repeated until none is left. */
void ending_signal_all(pid_t leader, int signal);

/* Gives the tag (see ../shell.h) to this process, and so to all that it starts. */
void ending_take_tag(int64_t command_tag);

/* For a command whose runner was killed: kills what has its tag. Returns whether none is left. */
bool ending_kill_tagged(int64_t command_tag);

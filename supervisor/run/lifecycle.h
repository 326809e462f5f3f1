/* The life of a run as one state machine. It makes no system call: the keeper feeds it events, and
 * carries out the entry action of each phase that it moves to. */
#pragma once

#include <stdbool.h>

enum phase {
    PHASE_PREPARING,       /* nothing has been started */
    PHASE_RUNNING,         /* a plain command runs */
    PHASE_AWAIT_HANDSHAKE, /* a helper runs, and has yet to give its handshake */
    PHASE_HOLDING,         /* print the handshake, and hold */
    PHASE_RUN_EXEC,        /* start the --exec command (the --exec command), and wait for it */
    PHASE_EXEC_LINGERING,  /* let what the --exec command left finish its work */
    PHASE_TERM_EXEC,       /* signal the --exec command */
    PHASE_CLOSE_STDIN,     /* close the helper's stdin */
    PHASE_AWAIT_EXIT,      /* the helper said `error`, and is on its way out by itself */
    PHASE_TERM_HELPER,     /* TERM the helper alone */
    PHASE_LINGERING,       /* let what the command left finish its work */
    PHASE_DRAINING,        /* signal the tree, and wait for it to empty */
    PHASE_KILLING_COMMAND, /* KILL the command alone, so that its children can tidy up */
    PHASE_KILLING,         /* KILL the whole tree until it is empty */
    PHASE_RELEASING,       /* remove outside resources, look again, and write the receipt */
    PHASE_COUNT,
};

enum event {
    EVENT_STARTED,
    EVENT_START_FAILED,
    EVENT_HANDSHAKE_OK,
    EVENT_HANDSHAKE_ERROR,
    EVENT_HANDSHAKE_BAD,
    EVENT_COMMAND_EXITED,
    EVENT_EXEC_EXITED,
    EVENT_TREE_EMPTY,
    EVENT_SETTLED,  /* nothing is left that this phase should wait for */
    EVENT_DEADLINE, /* the phase's own time is up */
    EVENT_HURRY,    /* a second signal */
    /* The rest are requests to end the run, and differ only in what the receipt says. */
    EVENT_TIMEOUT,
    EVENT_LIMIT,
    EVENT_SIGNAL,
    EVENT_STOP,
    EVENT_OWNER_GONE,
    EVENT_KEEPER_LOST,
    EVENT_SANDBOX_LOST,
    EVENT_COUNT,
};

enum ending {
    ENDING_NONE,
    ENDING_EXIT,
    ENDING_TIMEOUT,
    ENDING_LIMIT,
    ENDING_SIGNAL,
    ENDING_STOP,
    ENDING_OWNER,
    ENDING_HANDSHAKE,
    ENDING_START_FAILED,
    ENDING_KEEPER_LOST,
    ENDING_SANDBOX_LOST,
};

/* Start from {0}, with the first two set. */
struct lifecycle {
    bool has_handshake;
    bool has_exec;
    enum phase phase;
    enum ending ending; /* the first cause, and only that */
    bool came_up;       /* the handshake was good and in time */
    bool left_early;    /* the helper then ended without being asked */
};

/* Returns whether the phase changed. Phases only ever move down the list. */
bool lifecycle_step(struct lifecycle *life, enum event event);

/* The receipt's `ended_by`. */
const char *ending_name(enum ending ending);

enum exit_status {
    EXIT_LEFT_EARLY = 1,
    EXIT_LEAK = 121,
    EXIT_NOT_UP = 122,
    EXIT_UNVERIFIED = 123,
    EXIT_TIMEOUT = 124,
    EXIT_USAGE = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

struct result {
    int start_failure; /* 125, 126 or 127; 0 if the command started */
    int command;       /* as a shell would give it */
    int exec_command;
    bool verified; /* and the receipt was written */
    bool leak_is_failure;
    bool cut_off; /* a process was ended before it had worked through the command's output */
};

int lifecycle_exit_status(const struct lifecycle *life, const struct result *result);

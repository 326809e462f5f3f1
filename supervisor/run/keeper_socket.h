/* What the front and the keeper tell each other. Each sees the other's death as end of file. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

#include "helper/base/clock.h"
#include "helper/process/signals.h"
#include "supervisor/options/options.h"

enum message_type {
    MESSAGE_NONE,
    /* To the keeper. */
    MESSAGE_END,     /* `value` is the signal; `flag`, that the terminal sent it */
    MESSAGE_HURRY,   /* a second such signal */
    MESSAGE_STOP,    /* `custody stop`, or the end of a hold's stdin */
    MESSAGE_FORWARD, /* any other signal, for the command */
    MESSAGE_PASS,    /* a --pass-signal, which is for a helper even while --exec runs */
    MESSAGE_PAUSE,   /* the job is being stopped */
    MESSAGE_RESUME,  /* the job goes on; `flag`, that it could not be stopped by signal `value` */
    MESSAGE_TAIL,    /* the caller asks for the tail so far */
    /* To the front. */
    MESSAGE_SUSPEND, /* the command was stopped by `value`; `flag`, that the job must follow */
    MESSAGE_DROP,    /* close the spare end of stream `value` */
    MESSAGE_LEAVING, /* the run is concluded, and the keeper has closed its entry */
};

struct message {
    enum message_type type;
    int value;
    int flag;
};

/* Never blocks: a message that does not fit is one that nobody is reading. */
void keeper_socket_send(int keeper_socket, struct message message);

/* 1 with a message, 0 if none is waiting, -1 when the other side has gone. */
int keeper_socket_receive(int keeper_socket, struct message *message);

/* The requests to end that one process has had. Start from {0}. */
struct requests {
    const struct numbers *passed; /* signals that are passed on instead, or NULL */
    usec_t last_time;             /* 0 before the first */
    unsigned last_signal;
    unsigned last_sender;
};

/* What a signal to custody means for the run. */
struct message keeper_socket_interpret(struct requests *requests,
                                       const struct signalfd_siginfo *signal);

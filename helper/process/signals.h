/* custody's processes block every signal and read them from a descriptor. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

#include "helper/base/error.h"

/* What `custody stop` sends. It is never passed on to a command. */
#define SIGNAL_STOP_RUN (SIGRTMAX - 2)

/* Blocks all but the fault signals and an inherited ignored HUP, INT or QUIT, which stay ignored.
 * Returns a descriptor to read them from; it serves forked children too. */
int signals_capture(struct error *error);

/* Reads `signal` from that descriptor too, even if it was inherited as ignored. */
void signals_capture_also(int fd, int signal);

/* Whether a signal was waiting. */
bool signals_read(int fd, struct signalfd_siginfo *signal);

/* The same, but TSTP, TTIN and TTOU stay on the queue until they are consumed or let act. There a
 * CONT cancels them, whereas a stop that is sent anew would discard the CONT and last for ever. */
bool signals_read_leaving_stops(struct signalfd_siginfo *signal);

/* Takes `signal` off the queue, and says whether it was on it. */
bool signals_consume(int signal);

/* In a child that is about to execute: default dispositions and nothing blocked. With
 * `keep_ignored`, an ignored HUP, INT or QUIT stays ignored. */
void signals_reset(bool keep_ignored);

/* If `signal` is on the queue, lets it act on this process as it would on any other. Returns once
 * that is over, if it was not fatal. */
void signals_let_act(int signal);

/* Sends `signal` to `target` (as for kill()), and lets it act. */
void signals_suffer(pid_t target, int signal);

/* TERM, INT, HUP or QUIT. */
bool signals_ask_to_end(int signal);

/* False for those that cannot be caught, or that custody needs for itself. */
bool signals_can_be_passed(int signal);

/* TERM, INT, HUP, QUIT, USR1 or USR2: what is passed on to a command inside a sandbox. */
bool signals_concern_command(int signal);

/* "SIGTERM", or "SIG" and a number. */
struct signal_name {
    char text[16];
};
struct signal_name signal_name(int signal);

/* Reads HUP, SIGHUP, hup, 1 or RTMIN+3. Returns whether `text` names a signal. */
bool signal_parse(const char *text, int *signal);

/* The status that a shell would give for a wait status. */
int shell_status(int wait_status);

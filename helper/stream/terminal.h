/* Lending the controlling terminal to a command, and getting it back. The caller has TTOU blocked.
 * Without a terminal, nothing here does anything. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

/* It holds no pointer, so the front and the keeper can share it. */
struct terminal {
    int fd;    /* -1 if there is none */
    pid_t job; /* the process group that custody was started in */
    bool lent;
    bool has_modes;
    struct termios modes; /* as they were before the command could change them */

    /* Where a pseudo-terminal stands in for it: see helper/stream/pty.h. */
    pid_t pty_owner; /* the only process for which `pty` is a descriptor */
    int pty;
    pid_t observer; /* a process in the user's session */
    struct termios modes_before_loan;
};

void terminal_open(struct terminal *terminal);

/* Whether `fd` leads to this terminal. */
bool terminal_is_at(int fd, const struct terminal *terminal);

/* This process has left the user's session, in which `observer` remains, for that of `pty`. A loan
 * now puts a group in the foreground of `pty`, and makes the user's terminal raw. */
void terminal_stand_in(struct terminal *terminal, int pty, pid_t observer);

/* The descriptor of the terminal that the commands have. */
int terminal_of_commands(const struct terminal *terminal);

/* Whether the user's terminal has custody's job in the foreground. */
bool terminal_job_is_in_foreground(const struct terminal *terminal);

/* Ends the loan of a pseudo-terminal, after the shell has taken the user's terminal back. */
void terminal_give_up(struct terminal *terminal);

/* Whether `group` is in the foreground. */
bool terminal_is_held_by(const struct terminal *terminal, pid_t group);

/* Whether custody is a shell job by itself, so that no other program can want the terminal. */
bool terminal_job_is_alone(const struct terminal *terminal);

/* A command that ignores TTOU can change the modes without ever being lent the terminal. This
 * saves them unless a pager, or the script that put custody in the background, may be using it. */
void terminal_save_modes_early(struct terminal *terminal);

/* If custody's job is in the foreground, notes that the terminal is being lent and returns true. */
bool terminal_prepare_loan(struct terminal *terminal);

/* Puts `group` in the foreground if custody's job is there. Returns whether it did. */
bool terminal_lend(struct terminal *terminal, pid_t group);

/* Puts custody's job back in the foreground if `group`, or a group that is gone, is there.
 * Returns whether it did. */
bool terminal_reclaim(struct terminal *terminal, pid_t group);

/* Puts back the modes that a command was given no chance to put back. */
void terminal_restore_modes(const struct terminal *terminal);

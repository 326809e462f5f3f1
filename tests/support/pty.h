/* An interactive bash on a pseudo-terminal, driven as a person would drive it. */
#pragma once

#include "tests/support/harness.h"

#define CTRL_C "\003"
#define CTRL_D "\004"
#define CTRL_Z "\032"
#define CTRL_BACKSLASH "\034"

/* Starts the shell on a terminal of 24 rows and 80 columns, and waits for its prompt. A test has
 * one terminal at a time: an earlier one is hung up. */
void pty_open(void);

/* Closes the terminal, as a lost connection does, and waits for the shell to end. */
void pty_hang_up(void);

void pty_type(const char *keys);

/* Types a line and Enter. The terminal echoes it, so expect nothing that the line itself holds. */
void pty_enter(const char *format, ...) FORMAT(1);

/* Waits until the terminal shows `wanted`. Returns what came before it, and moves past both. */
const char *pty_expect(const char *wanted);

/* Waits for the shell's next prompt, at which $? must be `status`. Returns what came before it. */
const char *pty_prompt(int status);

void pty_resize(int rows, int columns);

/* Whether input is echoed and read a line at a time. The shell itself never changes that. */
bool pty_is_cooked(void);

/* Waits for a process of this name in the terminal's session or one below it, and returns the
 * newest. */
pid_t pty_find(const char *name);

/* Waits until the process's group is in the foreground. */
void pty_wait_foreground(pid_t pid);

/* Runs `body` in a folder and on a terminal of its own for each way to start a command: without
 * custody, which shows that the test expects what is usual, then with each option that bears on
 * the terminal, typed at the prompt and from a script. $RUN is what goes before the command, and
 * $SECRET is a secret in some of them. */
void pty_each_way(void (*body)(void));

/* Whether $RUN holds `word`. */
bool pty_way_has(const char *word);

#define E2E_PTY_AS(account, suite, name)                                                           \
    static void suite##_##name##_one_way(void);                                                    \
    E2E_AS(account, suite, name)                                                                   \
    {                                                                                              \
        pty_each_way(suite##_##name##_one_way);                                                    \
    }                                                                                              \
    static void suite##_##name##_one_way(void)

#define E2E_PTY(suite, name) E2E_PTY_AS(ANY_ACCOUNT, suite, name)

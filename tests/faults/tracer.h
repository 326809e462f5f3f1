/* Stands between custody's processes and the kernel, through seccomp, and makes one thing go wrong.
 * The command's own calls pass untouched. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "tests/faults/calls.h"

#define MAX_PROCESSES 6

/* The `nth` of that call, among those of that process that can have that fault. Processes are
 * numbered as they appear: the front or the sweep, the keeper, the child before it executes. */
struct injection {
    size_t process;
    size_t call;
    enum fault fault;
    unsigned nth; /* from 1; 0 for none */
};

/* How many injections of each sort there are. */
struct census {
    unsigned counts[MAX_PROCESSES][MAX_CALLS][FAULT_COUNT];
};

struct tracer {
    struct injection injection;
    struct census *census; /* to fill in; or NULL */
    bool armed;
    bool struck;
    unsigned seen;
    pid_t processes[MAX_PROCESSES];
    bool just_wrote[MAX_PROCESSES];
};

/* Forks, and executes custody in the child once `prepare` has run there. Returns the child, and
 * the descriptor on which its calls and its descendants' arrive. */
pid_t tracer_start(struct tracer *tracer, char *const *words, void (*prepare)(void *context),
                   void *context, int *listener);

/* Answers one call. If it is custody's, `watch` sees it first, while the caller stands still. */
void tracer_answer(struct tracer *tracer, int listener,
                   void (*watch)(void *context, const struct seccomp_notif *call), void *context);

/* Whether anything that the last tracer_start() led to is still running custody's code. */
bool tracer_has_custody(const struct tracer *tracer);

void tracer_kill_custody(const struct tracer *tracer);

bool is_journal_entry(const char *path);

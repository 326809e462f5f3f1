/* What the relay writes down about a `docker exec`. An engine forgets one within minutes of its
 * end, and at a restart, while its processes may go on. */
#pragma once

#include "bridge/docker/engine.h"
#include "bridge/docker/relay/relay.h"

#define EXEC_WITHOUT_PID (-1) /* it ended before the engine had named one */

/* All that the notes on one exec say. Times are on process_clock(). */
struct exec_note {
    char id[129];
    char container[129]; /* empty in an entry of the last release */
    char boot[40];       /* of this machine */
    long long before;    /* it had not yet started */
    long long forks;     /* how many this machine had made by then */
    long long pid;       /* on the engine's host; 0 if it was not learned */
    long long after;     /* it had started */
};

struct docker_call *exec_ask(struct docker_calls *calls, const char *id);

/* What that answer says of the pid: one, EXEC_WITHOUT_PID, or 0 if there is none so far. */
long long exec_pid(const struct docker_engine *engine, const struct docker_call *call);

/* Sets `boot`, `before` and `forks` to the present. */
void exec_note_now(struct exec_note *note);

/* Before the start is sent on. If this fails, it must not be. */
int exec_note_start(const struct relay *relay, struct docker_engine *engine, const char *id,
                    struct error *error);

/* Once the engine has answered the start with `status`. */
void exec_note_pid(const struct relay *relay, struct docker_engine *engine, const char *id,
                   int status);

/* Adds what one value of RELAY_EXEC says to `note`. */
void exec_note_read(struct exec_note *note, const char *value);

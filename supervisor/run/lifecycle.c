#include "supervisor/run/lifecycle.h"

#include <stddef.h>

/* No event leads back to the first phase, so in the table it can stand for "no change". */
#define UNCHANGED PHASE_PREPARING

/* The column for every request to end the run. */
#define CANCEL EVENT_TIMEOUT

static const enum phase transitions[PHASE_COUNT][CANCEL + 1] = {
    [PHASE_PREPARING] =
        {
            [EVENT_STARTED] = PHASE_RUNNING,
            [EVENT_START_FAILED] = PHASE_KILLING,
            [CANCEL] = PHASE_DRAINING,
        },
    [PHASE_RUNNING] =
        {
            [EVENT_START_FAILED] = PHASE_DRAINING,
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [CANCEL] = PHASE_DRAINING,
        },
    [PHASE_AWAIT_HANDSHAKE] =
        {
            [EVENT_START_FAILED] = PHASE_DRAINING,
            [EVENT_HANDSHAKE_OK] = PHASE_HOLDING,
            [EVENT_HANDSHAKE_ERROR] = PHASE_AWAIT_EXIT,
            [EVENT_HANDSHAKE_BAD] = PHASE_TERM_HELPER,
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [EVENT_DEADLINE] = PHASE_TERM_HELPER,
            [CANCEL] = PHASE_TERM_HELPER,
        },
    [PHASE_HOLDING] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [CANCEL] = PHASE_CLOSE_STDIN,
        },
    [PHASE_RUN_EXEC] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_DRAINING,
            [EVENT_EXEC_EXITED] = PHASE_EXEC_LINGERING,
            [CANCEL] = PHASE_TERM_EXEC,
        },
    [PHASE_EXEC_LINGERING] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [EVENT_SETTLED] = PHASE_CLOSE_STDIN,
            [EVENT_DEADLINE] = PHASE_CLOSE_STDIN,
            [CANCEL] = PHASE_CLOSE_STDIN,
        },
    [PHASE_TERM_EXEC] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_DRAINING,
            [EVENT_EXEC_EXITED] = PHASE_CLOSE_STDIN,
            [EVENT_DEADLINE] = PHASE_CLOSE_STDIN,
            [EVENT_HURRY] = PHASE_CLOSE_STDIN,
        },
    [PHASE_CLOSE_STDIN] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [EVENT_DEADLINE] = PHASE_TERM_HELPER,
            [EVENT_HURRY] = PHASE_TERM_HELPER,
        },
    [PHASE_AWAIT_EXIT] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [EVENT_DEADLINE] = PHASE_TERM_HELPER,
            [EVENT_HURRY] = PHASE_TERM_HELPER,
        },
    [PHASE_TERM_HELPER] =
        {
            [EVENT_COMMAND_EXITED] = PHASE_LINGERING,
            [EVENT_DEADLINE] = PHASE_KILLING_COMMAND,
            [EVENT_HURRY] = PHASE_KILLING_COMMAND,
        },
    [PHASE_LINGERING] =
        {
            [EVENT_TREE_EMPTY] = PHASE_RELEASING,
            [EVENT_SETTLED] = PHASE_DRAINING,
            [EVENT_DEADLINE] = PHASE_DRAINING,
            [EVENT_HURRY] = PHASE_DRAINING,
            [CANCEL] = PHASE_DRAINING,
        },
    [PHASE_DRAINING] =
        {
            [EVENT_TREE_EMPTY] = PHASE_RELEASING,
            [EVENT_DEADLINE] = PHASE_KILLING_COMMAND,
            [EVENT_HURRY] = PHASE_KILLING_COMMAND,
        },
    [PHASE_KILLING_COMMAND] =
        {
            [EVENT_TREE_EMPTY] = PHASE_RELEASING,
            [EVENT_SETTLED] = PHASE_KILLING,
            [EVENT_DEADLINE] = PHASE_KILLING,
            [EVENT_HURRY] = PHASE_KILLING,
        },
    [PHASE_KILLING] =
        {
            [EVENT_TREE_EMPTY] = PHASE_RELEASING,
            [EVENT_DEADLINE] = PHASE_RELEASING,
        },
};

static enum ending ending_of(enum phase phase, enum event event)
{
    static const enum ending endings[EVENT_COUNT] = {
        [EVENT_START_FAILED] = ENDING_START_FAILED,
        [EVENT_HANDSHAKE_ERROR] = ENDING_HANDSHAKE,
        [EVENT_HANDSHAKE_BAD] = ENDING_HANDSHAKE,
        [EVENT_DEADLINE] = ENDING_HANDSHAKE,
        [EVENT_COMMAND_EXITED] = ENDING_EXIT,
        [EVENT_EXEC_EXITED] = ENDING_EXIT,
        [EVENT_TIMEOUT] = ENDING_TIMEOUT,
        [EVENT_LIMIT] = ENDING_LIMIT,
        [EVENT_SIGNAL] = ENDING_SIGNAL,
        [EVENT_STOP] = ENDING_STOP,
        [EVENT_OWNER_GONE] = ENDING_OWNER,
        [EVENT_KEEPER_LOST] = ENDING_KEEPER_LOST,
        [EVENT_SANDBOX_LOST] = ENDING_SANDBOX_LOST,
    };
    if (phase == PHASE_AWAIT_HANDSHAKE && event == EVENT_COMMAND_EXITED)
        return ENDING_HANDSHAKE;
    return endings[event];
}

bool lifecycle_step(struct lifecycle *life, enum event event)
{
    enum phase next = transitions[life->phase][event < CANCEL ? event : CANCEL];
    if (next == UNCHANGED)
        return false;
    if (next == PHASE_RUNNING && life->has_handshake)
        next = PHASE_AWAIT_HANDSHAKE;
    if (next == PHASE_HOLDING && life->has_exec)
        next = PHASE_RUN_EXEC;

    if (life->ending == ENDING_NONE) {
        life->ending = ending_of(life->phase, event);
        life->left_early = life->came_up && event == EVENT_COMMAND_EXITED;
    }
    life->came_up = life->came_up || event == EVENT_HANDSHAKE_OK;
    life->phase = next;
    return true;
}

const char *ending_name(enum ending ending)
{
    static const char *const names[] = {
        NULL,    "exit",      "timeout",      "limit",       "signal",       "stop",
        "owner", "handshake", "start_failed", "keeper_lost", "sandbox_lost",
    };
    return names[ending];
}

int lifecycle_exit_status(const struct lifecycle *life, const struct result *result)
{
    if (result->start_failure == EXIT_USAGE && life->ending != ENDING_SANDBOX_LOST)
        return EXIT_USAGE;
    if (!result->verified)
        return EXIT_UNVERIFIED;
    if (result->start_failure)
        return result->start_failure;
    if (life->ending == ENDING_TIMEOUT || life->ending == ENDING_LIMIT)
        return EXIT_TIMEOUT;
    if (life->has_handshake && !life->came_up)
        return EXIT_NOT_UP;
    int own = !life->has_handshake ? result->command : life->has_exec ? result->exec_command : 0;
    if (result->cut_off && own == 0 && !life->left_early)
        return EXIT_TIMEOUT;
    /* What custody cut short together with a plain command is not that command's leak. */
    if (result->leak_is_failure && result->command == 0 &&
        (life->has_handshake || life->ending == ENDING_EXIT))
        return EXIT_LEAK;
    return life->left_early ? EXIT_LEFT_EARLY : own;
}

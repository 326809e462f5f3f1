#include <criterion/criterion.h>
#include <string.h>

#include "supervisor/run/lifecycle.h"

/* A letter a phase, in the order of the enum; in the grid, '.' is no change. */
static const char letters[] = "PRAHGgDSWILXCKZ";

/* A column an event, in the order of the enum. */
static const char *const grid[PHASE_COUNT] = {
    [PHASE_PREPARING] = "RK.........XXXXXXX",       [PHASE_RUNNING] = ".X...L.....XXXXXXX",
    [PHASE_AWAIT_HANDSHAKE] = ".XHWIL...I.IIIIIII", [PHASE_HOLDING] = ".....L.....SSSSSSS",
    [PHASE_RUN_EXEC] = ".....Xg....DDDDDDD",        [PHASE_EXEC_LINGERING] = ".....L..SS.SSSSSSS",
    [PHASE_TERM_EXEC] = ".....XS..SS.......",       [PHASE_CLOSE_STDIN] = ".....L...II.......",
    [PHASE_AWAIT_EXIT] = ".....L...II.......",      [PHASE_TERM_HELPER] = ".....L...CC.......",
    [PHASE_LINGERING] = ".......ZXXXXXXXXXX",       [PHASE_DRAINING] = ".......Z.CC.......",
    [PHASE_KILLING_COMMAND] = ".......ZKKK.......", [PHASE_KILLING] = ".......Z.Z........",
    [PHASE_RELEASING] = "..................",
};

Test(lifecycle, every_pair_of_phase_and_event)
{
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        cr_assert_eq(strlen(grid[phase]), EVENT_COUNT);
        for (int event = 0; event < EVENT_COUNT; event++) {
            struct lifecycle life = {.phase = phase};
            bool changed = lifecycle_step(&life, event);
            cr_assert_eq(changed ? letters[life.phase] : '.', grid[phase][event],
                         "phase %c, event %d", letters[phase], event);
            cr_assert(changed ? (int)life.phase > phase : (int)life.phase == phase);
        }
    }
}

Test(lifecycle, a_request_and_then_deadlines_alone_reach_the_release)
{
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        struct lifecycle life = {.has_handshake = true, .phase = phase};
        lifecycle_step(&life, EVENT_STOP);
        while (lifecycle_step(&life, EVENT_DEADLINE))
            continue;
        cr_assert_eq(life.phase, PHASE_RELEASING, "stuck after phase %c", letters[phase]);
    }
}

static struct lifecycle after(bool has_handshake, bool has_exec, const enum event *events)
{
    struct lifecycle life = {.has_handshake = has_handshake, .has_exec = has_exec};
    for (; *events != EVENT_COUNT; events++)
        lifecycle_step(&life, *events);
    return life;
}

#define EVENTS(...) ((const enum event[]){EVENT_STARTED, __VA_ARGS__, EVENT_COUNT})
#define PLAIN(...) after(false, false, EVENTS(__VA_ARGS__))
#define HELPER(...) after(true, false, EVENTS(__VA_ARGS__))
#define HOST(...) after(true, true, EVENTS(__VA_ARGS__))

Test(lifecycle, the_first_cause_is_the_ending)
{
    cr_assert_str_eq(ending_name(PLAIN(EVENT_COMMAND_EXITED, EVENT_TIMEOUT).ending), "exit");
    cr_assert_str_eq(ending_name(PLAIN(EVENT_TIMEOUT, EVENT_COMMAND_EXITED).ending), "timeout");
    cr_assert_str_eq(ending_name(PLAIN(EVENT_OWNER_GONE, EVENT_SIGNAL).ending), "owner");
    cr_assert_str_eq(ending_name(PLAIN(EVENT_KEEPER_LOST).ending), "keeper_lost");
    cr_assert_str_eq(ending_name(HELPER(EVENT_COMMAND_EXITED).ending), "handshake");
    cr_assert_str_eq(ending_name(HELPER(EVENT_DEADLINE).ending), "handshake");
    cr_assert_str_eq(ending_name(HELPER(EVENT_HANDSHAKE_OK, EVENT_STOP).ending), "stop");
    cr_assert_eq(HOST(EVENT_HANDSHAKE_OK).phase, PHASE_RUN_EXEC);
    cr_assert_not(HELPER(EVENT_SIGNAL, EVENT_HANDSHAKE_OK).came_up);
}

static int status(struct lifecycle life, struct result result)
{
    return lifecycle_exit_status(&life, &result);
}

Test(lifecycle, exit_statuses_apply_in_order)
{
    const struct result fine = {.verified = true, .command = 3, .exec_command = 4};
    const struct result leaky = {.verified = true, .leak_is_failure = true};
    struct lifecycle exited = PLAIN(EVENT_COMMAND_EXITED);
    cr_assert_eq(status(exited, (struct result){.start_failure = 125}), 125);
    cr_assert_eq(status(exited, (struct result){.start_failure = 127}), 123);
    cr_assert_eq(status(exited, (struct result){.start_failure = 127, .verified = true}), 127);
    struct lifecycle lost = HELPER(EVENT_HANDSHAKE_OK, EVENT_SANDBOX_LOST, EVENT_COMMAND_EXITED);
    cr_assert_eq(status(lost, (struct result){.start_failure = 125, .verified = true}), 125);
    cr_assert_eq(status(lost, (struct result){.start_failure = 125}), 123);
    cr_assert_eq(status(PLAIN(EVENT_TIMEOUT), (struct result){0}), 123);
    cr_assert_eq(status(PLAIN(EVENT_TIMEOUT), leaky), 124);
    cr_assert_eq(status(HELPER(EVENT_TIMEOUT), fine), 124);
    cr_assert_eq(status(PLAIN(EVENT_LIMIT), fine), 124);
    cr_assert_eq(status(HELPER(EVENT_HANDSHAKE_ERROR), leaky), 122);
    cr_assert_eq(status(exited, leaky), 121);
    cr_assert_eq(status(PLAIN(EVENT_SIGNAL), leaky), 0);
    cr_assert_eq(status(exited, fine), 3);
    cr_assert_eq(status(exited, (struct result){.verified = true, .cut_off = true}), 124);
    cr_assert_eq(status(exited, (struct result){.verified = true, .cut_off = true, .command = 3}),
                 3);
    cr_assert_eq(status(HELPER(EVENT_HANDSHAKE_OK, EVENT_STOP, EVENT_COMMAND_EXITED), fine), 0);
    cr_assert_eq(status(HOST(EVENT_HANDSHAKE_OK, EVENT_EXEC_EXITED), fine), 4);
    cr_assert_eq(status(HOST(EVENT_HANDSHAKE_OK, EVENT_COMMAND_EXITED), fine), 1);
}

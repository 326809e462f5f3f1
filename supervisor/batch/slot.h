/* Where a batch's trials run, one after another. A slot is two processes that last for many trials,
 * since two forks would cost as much as a small one:
 *
 *     batch -- guard -- worker -- command
 *
 * The worker is each plain trial's keeper. For a trial that needs a front, it becomes that, and
 * ends with it. If the worker dies, the guard releases its trial; if the batch dies, the worker
 * does. */
#pragma once

#include <sched.h>

#include "supervisor/batch/folder.h"

struct slot_setup {
    const struct plan *plan;
    const struct folder *folder;
    const struct texts *secrets; /* the values of the batch's own */
    size_t number;
    const cpu_set_t *cpus; /* or NULL */
};

/* Returns the batch's end of a channel (see supervisor/protocol/channel.h). Each struct order that
 * goes down it gets one report or error, unless the channel closes first. Closing it ends the slot.
 */
int slot_start(const struct slot_setup *setup, struct error *error);

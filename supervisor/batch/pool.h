/* Keeps a batch's slots busy, and takes in what they report. */
#pragma once

#include "supervisor/batch/display.h"
#include "supervisor/batch/pending.h"
#include "supervisor/batch/slot.h"
#include "supervisor/run/keeper_socket.h"
#include "supervisor/run/owner.h"

struct member {
    int channel; /* -1 while the slot has no processes */
    bool is_busy;
    bool is_spent;  /* it takes no more orders, and is about to close its channel */
    bool has_order; /* one that is to be sent, or sent again */
    struct order order;
    int64_t started;
    struct buf report;
};

struct pool {
    struct plan *plan;
    struct folder *folder;
    struct texts secrets;
    cpu_set_t *cpus; /* a set for each slot, or NULL */
    struct owner owner;
    int signals;
    bool is_tainted; /* some release is not verified */

    struct display display;
    struct schedule schedule;
    struct member *members;
    struct pending pending;
    usec_t undisturbed_at; /* when it was last seen that nothing had interrupted the batch */
    struct requests requests;
    bool is_stopping;
    bool must_sweep;          /* a slot was lost with a trial under way */
    bool has_failed;          /* it could not go on, and has said why */
    struct message interrupt; /* the signal that stopped it, if one did */
};

/* Returns once every slot is gone. The members down to `display` must be set. */
void pool_work(struct pool *pool);

/* One of a command's output streams, read through a pipe and handed to whatever wants it. */
#pragma once

#include "helper/base/loop.h"
#include "helper/mask/stream.h"
#include "helper/mask/tail.h"
#include "helper/stream/outlet.h"

/* Start from PUMP_UNUSED. What is NULL is left out. */
struct pump {
    int source;
    int command_end;          /* the end that the command writes to, until it has started */
    struct tail *tail;        /* not owned */
    struct outlet *outlet;    /* not owned; while it is full, nothing is read */
    struct mask_stream *mask; /* for what goes to the outlet */
    void (*listener)(void *context, const char *bytes, size_t length); /* 0 bytes at the end */
    void *context;
    void (*observer)(void *context, const char *bytes, size_t length); /* a second listener */
    void *observer_context;
    bool is_busy;       /* it has once been full */
    bool is_terminal;   /* the source is a pseudo-terminal */
    bool has_passed_on; /* the outlet has been given something */
};

#define PUMP_UNUSED ((struct pump){.source = -1, .command_end = -1})

int pump_open(struct pump *pump, struct error *error);
void pump_free(struct pump *pump);

/* Has the loop read from it, unless it is closed or its outlet is full. */
void pump_watch(struct pump *pump, struct loop *loop);

/* Reads what is in the pipe now, whether or not the outlet is full. */
void pump_catch_up(struct pump *pump);

/* Ends the stream and closes the pipe, so that a further write to it fails with EPIPE. */
void pump_finish(struct pump *pump);

/* What a stack's keeper sets up, and its driver and services inherit. */
#pragma once

#include "supervisor/run/run.h"
#include "supervisor/stack/file.h"

struct stack {
    struct run *run;
    struct stack_file file;
    struct texts warnings; /* about the services' secrets */
    struct bulletin *bulletin;
    /* The channel for notices, and the one that is arriving. */
    int driver_end;
    int keeper_end;
    struct channel_line notice;
};

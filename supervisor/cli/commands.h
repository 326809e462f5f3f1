/* The commands of the `custody` program. Each returns an exit status. */
#pragma once

#include "supervisor/options/options.h"

struct command_entry {
    const char *name;
    enum command command;
    const char *operands; /* for the usage line */
    size_t least_operands;
    size_t most_operands;
    const char *help;
    int (*perform)(const struct options *options);
};

/* Ended by an entry with no name. */
extern const struct command_entry command_table[];

int command_ps(const struct options *options);
int command_stop(const struct options *options);
int command_sweep(const struct options *options);
int sweep_remote(const struct options *options);
int command_forget(const struct options *options);
int command_serve(const struct options *options);
int command_doctor(const struct options *options);
int command_completion(const struct options *options);

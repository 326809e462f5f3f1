/* All that can be asked of custody, and the one table from which it is parsed and explained. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/base/clock.h"
#include "helper/process/containment.h"
#include "helper/stream/handshake.h"
#include "teardown/kinds/docker/docker.h"

enum command {
    COMMAND_RUN = 1 << 0,
    COMMAND_HELPER = 1 << 1,
    COMMAND_PS = 1 << 2,
    COMMAND_STOP = 1 << 3,
    COMMAND_SWEEP = 1 << 4,
    COMMAND_FORGET = 1 << 5,
    COMMAND_DOCTOR = 1 << 6,
    COMMAND_AGENTENV = 1 << 7,
    COMMAND_SERVE = 1 << 9,
    COMMAND_COMPLETION = 1 << 8,
    COMMAND_SANDBOX = 1 << 10,
    COMMAND_EXEC = 1 << 11,
    COMMAND_BATCH = 1 << 12,
    COMMAND_REPORT = 1 << 13,
    COMMAND_STACK = 1 << 14,
    COMMAND_CP = 1 << 15,
    COMMAND_FORWARD = 1 << 16,
    COMMAND_COMPARE = 1 << 17,
};

#define COMMANDS_WITH_HANDSHAKE (COMMAND_HELPER | COMMAND_AGENTENV | COMMAND_STACK)
#define COMMANDS_IN_A_HOLD (COMMAND_EXEC | COMMAND_CP | COMMAND_FORWARD)
#define COMMANDS_SUPERVISING                                                                       \
    (COMMAND_RUN | COMMANDS_WITH_HANDSHAKE | COMMAND_SANDBOX | COMMANDS_IN_A_HOLD)

/* The default grace for all but a helper. */
#define PLAIN_GRACE (5 * SECOND)

enum profile {
    PROFILE_NONE,
    PROFILE_AGENTENV,
};

struct numbers {
    int *items;
    size_t count;
};

#define AUTO_NUMBERS __attribute__((cleanup(numbers_free))) struct numbers

struct setup_failure {
    int status; /* 0 if there was none */
    char message[512];
};

struct batch_options {
    char *out;
    int64_t jobs;
    int64_t repeat;
    int64_t warmup;
    int64_t retries;
    int64_t log_limit;
    int64_t artifact_limit;
    struct texts params; /* NAME=VALUES */
    char *setup;
    char *prepare;
    const struct setup_failure *setup_failure; /* in an earlier run; only a slot sets it */
    char *shard;
    bool fail_fast;
    bool keep_going;
    bool pin;
    bool resume;
    /* What a trial runs beside, or in. */
    char *helper;
    char *stack;
    char *agentenv;
    char *sandbox;
    struct texts defaults; /* each option as it was given: a name, then its value */
};

struct options {
    enum command command;
    struct texts arguments;
    struct texts given; /* the names of the options that were */

    char *receipt;
    mode_t file_mode;
    usec_t timeout;
    usec_t grace;
    usec_t linger;
    int stop_signal;
    struct numbers passed_signals;
    struct texts kept_processes; /* globs */
    char *owner;
    int containment; /* an enum containment */
    bool require_proof;
    bool fail_on_leak;
    bool quiet;

    struct texts redact_variables;
    struct texts redact_files;
    bool redact_auto;
    struct texts unredacted;
    int64_t tail;

    struct docker_selectors selectors;
    bool docker;
    bool docker_shared;
    struct texts docker_keeps;
    bool tmpdir;
    struct texts param_values; /* of a trial's parameters */
    bool has_outputs;          /* it is a trial, and gets $CUSTODY_METRICS and $CUSTODY_ARTIFACTS */
    const char *spare_outputs; /* see supervisor/outputs/spare.h; or NULL */
    struct texts private_parts; /* lists with commas */
    struct texts cleanups;
    usec_t cleanup_timeout;

    char *directory;
    struct texts settings;
    bool clear_environment;
    struct numbers kept_fds;

    char *user;
    char *dropped_capabilities;
    bool no_new_privileges;

    struct handshake_rules rules;
    usec_t handshake_timeout;
    int handshake_fd;
    struct numbers clean_exits;
    int profile; /* an enum profile */
    char *exec;
    struct texts ready_checks;
    struct texts free_ports; /* the names of the variables */
    char *log;

    char *agent_env;
    char *agent_python; /* found by run_complete_options() */

    usec_t cpu_time; /* the other limits are among the sandbox's settings */
    struct sandbox_settings sandbox;
    bool hold;
    usec_t idle;
    usec_t exec_timeout;
    char *persist;
    char *reuse;
    struct texts copies_in;  /* SOURCE:DESTINATION */
    struct texts copies_out; /* likewise */
    struct texts published;  /* ports inside */
    bool shell;
    bool tty;
    /* Set by run_complete_options(). */
    char *target; /* the first operand: the backend, or the held run */
    const struct sandbox_backend *backend;
    const char *backend_name;

    struct batch_options batch;

    /* Only `custody serve` and `custody batch` set these. */
    struct texts secrets;
    struct texts backend_variables; /* those that may hold a sandbox's credentials */

    bool json;
    bool csv;
    bool junit;
    bool markdown;
    bool html;
    char *fail_on_regression;
    bool dry_run;
    bool force;
    char *remote;
};

#define AUTO_OPTIONS __attribute__((cleanup(options_free))) struct options

enum option_type {
    OPTION_FLAG,       /* bool */
    OPTION_TEXT,       /* char *; the last one counts */
    OPTION_MAYBE_TEXT, /* char *; its value comes only after "=", and is empty without one */
    OPTION_TEXTS,      /* struct texts; repeatable */
    OPTION_DURATION,   /* usec_t */
    OPTION_DEADLINE,   /* usec_t; 0 is none */
    OPTION_COUNT,      /* int64_t, from 1 up */
    OPTION_NUMBER,     /* int64_t, from 0 up */
    OPTION_SIZE,       /* int64_t */
    OPTION_FILE_MODE,  /* mode_t */
    OPTION_CHOICE,     /* int, an index into `choices` */
    OPTION_FD,         /* int */
    OPTION_FDS,        /* struct numbers; repeatable */
    OPTION_EXIT_CODES, /* struct numbers; a list with commas */
    OPTION_SIGNAL,     /* int */
    OPTION_SIGNALS,    /* struct numbers; repeatable */
};

struct option {
    const char *name;
    const char *value; /* its placeholder in the help; NULL for a flag */
    unsigned commands;
    enum option_type type;
    size_t offset; /* in struct options */
    const char *help;
    const char *const *choices;
};

/* Ended by an entry with no name. */
extern const struct option option_table[];

/* The defaults of a command. */
void options_init(struct options *options, enum command command);
void options_free(struct options *options);

/* The option that the command has by that name, or NULL. */
const struct option *option_find(enum command command, const char *name);

bool option_needs_value(const struct option *option);

/* Applies one option. The message of a refusal names it. */
int option_apply(struct options *options, const struct option *option, const char *value,
                 struct error *error);

/* Applies an option as JSON gives it: a string or number; true for a flag; an array for several.
 * null and false stand for none. */
int option_apply_json(struct options *options, const struct option *option,
                      const struct json *value, struct error *error);

/* The part of run_complete_options() that every run shares: applies the profile, and refuses
 * options that contradict each other. */
int options_complete(struct options *options, struct error *error);

bool options_have_handshake(const struct options *options);

/* Whether --env, --cwd and --user are for a command elsewhere, and not for the run's own process.
 */
bool options_apply_inside(const struct options *options);

bool options_start_many_runs(const struct options *options);

bool options_use_docker(const struct options *options);

void numbers_add(struct numbers *numbers, int number);
void numbers_free(struct numbers *numbers);
bool numbers_contain(const struct numbers *numbers, int number);

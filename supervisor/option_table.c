#include "supervisor/options.h"

#define AT(member) offsetof(struct options, member)
#define RUNS COMMANDS_SUPERVISING
#define HELPERS COMMANDS_WITH_HANDSHAKE
#define ADMIN (COMMAND_PS | COMMAND_STOP | COMMAND_SWEEP | COMMAND_FORGET | COMMAND_DOCTOR)

static const char *const profiles[] = {"none", "agentenv", NULL};

const struct option option_table[] = {
    {"receipt", "FILE", RUNS, OPTION_TEXT, AT(receipt), "write the receipt to FILE, as JSON", NULL},
    {"timeout", "D", RUNS, OPTION_DEADLINE, AT(timeout),
     "end the run after D (200ms, 1.5s, 2m, 1h; 0 is never)", NULL},
    {"grace", "D", RUNS, OPTION_DURATION, AT(grace),
     "time to stop before the next step (5s; a helper, 150s)", NULL},
    {"owner", "PID|parent", RUNS, OPTION_TEXT, AT(owner), "release when that process ends", NULL},
    {"contain", "MODE", RUNS, OPTION_CHOICE, AT(containment), "how the processes are held",
     containment_names},
    {"require-proof", NULL, RUNS, OPTION_FLAG, AT(require_proof),
     "accept no claim in place of a look", NULL},
    {"fail-on-leak", NULL, RUNS, OPTION_FLAG, AT(fail_on_leak),
     "exit 121 if a command that exited 0 left something", NULL},
    {"quiet", NULL, RUNS | COMMAND_SWEEP, OPTION_FLAG, AT(quiet), "do not say what was removed",
     NULL},

    {"redact-env", "NAME", RUNS, OPTION_TEXTS, AT(redact_variables), "mask that variable's value",
     NULL},
    {"redact-file", "FILE", RUNS, OPTION_TEXTS, AT(redact_files), "mask that file's contents",
     NULL},
    {"tail", "BYTES", RUNS, OPTION_SIZE, AT(tail), "how much stderr is kept (16K)", NULL},

    {"docker", NULL, RUNS, OPTION_FLAG, AT(docker),
     "own all that the command creates through Docker", NULL},
    {"docker-keep", "RULE", RUNS, OPTION_TEXTS, AT(docker_keeps),
     "spare what matches name=GLOB or label=KEY=VALUE", NULL},
    {"docker-name", "NAME", RUNS, OPTION_TEXTS, AT(selectors.names),
     "remove that container; {run} and {KEY} are filled in", NULL},
    {"docker-label", "KEY=VALUE", RUNS, OPTION_TEXTS, AT(selectors.labels),
     "remove containers, networks and volumes with the label", NULL},
    {"tmpdir", NULL, RUNS, OPTION_FLAG, AT(tmpdir), "give the command a TMPDIR, and remove it",
     NULL},
    {"cleanup", "SHELL", RUNS, OPTION_TEXTS, AT(cleanups),
     "a step of the release, which must exit 0", NULL},
    {"cleanup-timeout", "D", RUNS, OPTION_DURATION, AT(cleanup_timeout),
     "time for each --cleanup (30s)", NULL},

    {"cwd", "DIR", RUNS, OPTION_TEXT, AT(directory), "start the command in DIR", NULL},
    {"env", "K[=V]", RUNS, OPTION_TEXTS, AT(settings), "set a variable, or pass ours on", NULL},
    {"clear-env", NULL, RUNS, OPTION_FLAG, AT(clear_environment),
     "pass on nothing but --env and CUSTODY_RUN", NULL},
    {"keep-fd", "N", RUNS, OPTION_FDS, AT(kept_fds), "pass descriptor N on, even to a helper",
     NULL},

    {"user", "U[:G]", RUNS, OPTION_TEXT, AT(user), "run the command as that user and group", NULL},
    {"drop-caps", "LIST", RUNS, OPTION_MAYBE_TEXT, AT(dropped_capabilities),
     "take these capabilities from the command, or all", NULL},
    {"no-new-privs", NULL, RUNS, OPTION_FLAG, AT(no_new_privileges),
     "let no program that it runs gain privileges", NULL},

    {"exec", "SHELL", HELPERS, OPTION_TEXT, AT(exec),
     "run SHELL while the helper is up, then release", NULL},
    {"profile", "NAME", COMMAND_HELPER, OPTION_CHOICE, AT(profile), "a known helper contract",
     profiles},
    {"handshake-timeout", "D", HELPERS, OPTION_DEADLINE, AT(handshake_timeout),
     "time to give the handshake (60s; agentenv, 30m)", NULL},
    {"require", "KEY", HELPERS, OPTION_TEXTS, AT(rules.required),
     "a key that the handshake must have", NULL},
    {"secret-key", "KEY", HELPERS, OPTION_TEXTS, AT(rules.secret_keys),
     "a key of the handshake whose value is masked", NULL},
    {"skip-noise", NULL, COMMAND_HELPER, OPTION_FLAG, AT(rules.skip_noise),
     "pass over up to 1 MiB of other lines first", NULL},
    {"handshake-fd", "N", COMMAND_HELPER, OPTION_FD, AT(handshake_fd),
     "read the handshake from the helper's descriptor N", NULL},
    {"clean-exit", "LIST", COMMAND_HELPER, OPTION_EXIT_CODES, AT(clean_exits),
     "exit codes that say all was torn down (0)", NULL},
    {"agent-env", "PATH", COMMAND_AGENTENV | COMMAND_DOCTOR, OPTION_TEXT, AT(agent_env),
     "agentenv's runner (REA_AGENT_ENV_COMMAND, else on PATH)", NULL},

    {"owner", "PID|parent", COMMAND_SERVE, OPTION_TEXT, AT(owner),
     "release every run when that process ends", NULL},
    {"dry-run", NULL, COMMAND_SWEEP, OPTION_FLAG, AT(dry_run), "look, and change nothing", NULL},
    {"force", NULL, COMMAND_SWEEP, OPTION_FLAG, AT(force),
     "also remove matches that may be someone else's", NULL},
    {"timeout", "D", COMMAND_STOP, OPTION_DEADLINE, AT(timeout),
     "how long to wait for the release (10m; 0 is for ever)", NULL},
    {"json", NULL, ADMIN, OPTION_FLAG, AT(json), "print JSON", NULL},
    {0},
};

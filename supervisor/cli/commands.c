#include "supervisor/cli/commands.h"

#include "supervisor/batch/batch.h"
#include "supervisor/cli/reporter.h"
#include "supervisor/compare/compare.h"
#include "supervisor/report/report.h"
#include "supervisor/serve/server.h"

const struct command_entry command_table[] = {
    {"run", COMMAND_RUN, "-- COMMAND...", 0, SIZE_MAX,
     "supervise a command, and remove all that it leaves", supervise_from_terminal},
    {"helper", COMMAND_HELPER, "-- HELPER...", 0, SIZE_MAX,
     "the same, for a helper that gives a handshake and is held up", supervise_from_terminal},
    {"stack", COMMAND_STACK, "FILE", 1, 1, "hold up the services in a file, as one run",
     supervise_from_terminal},
    {"agentenv", COMMAND_AGENTENV, "BUNDLE [TASK]", 1, 2,
     "deploy a task of an agentenv bundle (smoke by default), and hold it up",
     supervise_from_terminal},
    {"sandbox", COMMAND_SANDBOX, "BACKEND -- COMMAND...", 1, SIZE_MAX,
     "run a command in a sandbox, or hold one, and then destroy it", supervise_from_terminal},
    {"exec", COMMAND_EXEC, "RUN -- COMMAND...", 1, SIZE_MAX,
     "run one more command in a held sandbox", supervise_from_terminal},
    {"cp", COMMAND_CP, "SRC DEST", 2, 2,
     "copy files into or out of a held sandbox, whose side is RUN:PATH", supervise_from_terminal},
    {"forward", COMMAND_FORWARD, "RUN PORT", 2, 2,
     "print a loopback port here that leads to that port of a held sandbox",
     supervise_from_terminal},
    {"batch", COMMAND_BATCH, "FILE", 1, 1,
     "run a file of trials, each released before its slot is used again", batch_run},
    {"report", COMMAND_REPORT, "DIR...", 1, SIZE_MAX,
     "merge the results of batches into outcomes, figures and leaks", report_run},
    {"compare", COMMAND_COMPARE, "OLD NEW", 2, 2,
     "say which trials got slower or faster, and which newly fail or leak", compare_run},
    {"ps", COMMAND_PS, "", 0, 0, "list the runs that are alive or have something left", command_ps},
    {"stop", COMMAND_STOP, "RUN", 1, 1,
     "end a run and wait for its release, or remove a kept sandbox", command_stop},
    {"sweep", COMMAND_SWEEP, "[RUN...]", 0, SIZE_MAX, "finish the releases of dead runs",
     command_sweep},
    {"forget", COMMAND_FORGET, "RUN", 1, 1, "drop a dead run from the journal, removing nothing",
     command_forget},
    {"doctor", COMMAND_DOCTOR, "[BACKEND|agentenv]", 0, 1,
     "say what works on this machine, and what is left over", command_doctor},
    {"completion", COMMAND_COMPLETION, "bash|zsh|fish", 1, 1, "print a shell's completion script",
     command_completion},
    {"serve", COMMAND_SERVE, "", 0, 0, "speak the JSON-lines protocol behind the libraries",
     command_serve},
    {0},
};

/* One run, as the front sets it up and the keeper inherits it. */
#pragma once

#include "helper/cgroup/meter.h"
#include "helper/process/linger.h"
#include "helper/process/private.h"
#include "helper/process/privileges.h"
#include "helper/stream/pty.h"
#include "helper/stream/pump.h"
#include "helper/stream/terminal.h"
#include "helper/tree/sampler.h"
#include "helper/tree/tree.h"
#include "supervisor/options/options.h"
#include "supervisor/protocol/channel.h"
#include "supervisor/run/attachment.h"
#include "supervisor/run/keeper_socket.h"
#include "supervisor/run/lifecycle.h"
#include "supervisor/run/owner.h"
#include "supervisor/run/reporter.h"
#include "teardown/journal/journal.h"

/* The command, or a helper's --exec command. */
struct child {
    pid_t pid;     /* 0 until it is started */
    pid_t holder;  /* the first process of its PID namespace, until that is reaped */
    int64_t start; /* on process_clock() */
    ino_t input;   /* the inode of the stdin that it was given */
    bool exited;
    usec_t ended;
    int status; /* as from wait() */
    bool had_terminal;
    /* It is not the keeper that reaps it, so its status is not known: it was adopted in a PID
     * namespace, or it stands for a container. */
    bool is_grandchild;
};

/* Of a trial's folder of outputs in a sandbox. Each has the code 0 unless it applies. */
struct outputs_report {
    struct error unavailable; /* why it could not be made */
    struct error problem;     /* what fails the trial */
    struct error left_out;    /* why an artifact was not fetched */
};

/* A driver is a fork of the keeper that an attachment starts in place of the command, and that
 * stands for a command elsewhere. This is what it has to say beyond its exit status. */
struct driver_report {
    bool failed; /* the sandbox or the command could not be set up, as `problem` says */
    bool went_idle;
    bool is_preparing; /* a trial's --prepare has begun, and has not succeeded */
    bool asked;        /* a held sandbox has been sent the command */
    bool finished;     /* the command has ended with `status` */
    int status;
    bool ran_out_of_memory;
    usec_t wall; /* of the command alone, without the sandbox's start and end; or 0 */
    struct sandbox_usage usage;
    enum sandbox_presence presence; /* of what it had started */
    struct error problem;
    bool owes_copies; /* it has yet to copy files out, and keeps the command's grace itself */
    struct error copy_problem; /* of that; its code is 0 if there was none */
    struct outputs_report outputs;
    bool has_shown_output; /* the part that explains a failure, so the tail is not shown */
    bool has_leaked;       /* in a way that the user asked to count as a failure */
};

/* How long a driver that owes copies has for them. */
#define COPY_OUT_TIMEOUT (600 * SECOND)

/* Lives in memory that the front and the keeper share. The keeper writes it; if the keeper is
 * killed, the front carries on from it. */
struct shared_state {
    struct lifecycle life;
    usec_t began;
    usec_t exec_began;            /* 0 until a helper's --exec command is executed */
    usec_t deadline;              /* of the phase */
    enum containment containment; /* CONTAIN_AUTO until one is in place */
    pid_t keeper;
    int64_t keeper_start; /* on process_clock() */
    struct child command;
    struct child exec_command;
    /* An attachment's own child of the front, outside the tree. Its pid is 0 if there is none. */
    struct process companion;
    int start_failure; /* an exit status, or 0 */
    int signal;        /* the one that ended the run, or 0 */
    bool signal_from_terminal;
    usec_t rest_due; /* when the others get the signal that the foreground command has had; or 0 */
    enum leader_signalled leader_signalled;
    bool is_tagged;        /* the run's processes bear the run's `tree_tag` */
    struct error cut_off;  /* names the processes that were ended before they had finished */
    enum limit_kind limit; /* the one that ended the run, if one did */
    struct terminal terminal;
    bool front_suspended;
    bool exit_reported;
    bool holds_output; /* the keeper has some that its death would lose */
    bool concluded;    /* the release is over, and `exit_status` is known */
    int exit_status;
    struct driver_report driver;
    struct handshake_state handshake;
};

enum stream {
    STREAM_OUT,
    STREAM_ERR,
    STREAM_HANDSHAKE,
    STREAM_EXEC_OUT,
    STREAM_EXEC_ERR,
    STREAM_COUNT,
};

struct run {
    const struct options *options;
    const struct reporter *reporter;
    void *reporter_context;
    struct attached *attached;
    size_t attached_count;
    usec_t timeout; /* the option, or for `exec` the default of its hold */
    struct shared_state *shared;
    struct secrets *secrets;
    struct texts secret_values;  /* the user's, for a hold to pass on to `exec` */
    struct texts guessed_values; /* those that nobody named, likewise */
    struct journal journal;
    struct owner owner;
    struct tree tree;
    struct linger_watch linger;
    usec_t outside_cgroup_due; /* see tree_signal_cgroup() */
    struct handshake handshake;
    rlim_t tree_tag; /* see tree_choose_tag() */
    struct privileges privileges;
    struct private_namespaces *namespaces; /* only the keeper holds them; NULL if there are none */
    int lifeline[2]; /* a pipe that the front and the keeper hold open for PID namespaces */
    char *cgroup;
    struct meter meter;
    usec_t cpu_look_at; /* when --cpu-time is next checked */
    struct reaped reaped;
    struct sampler sampler;
    struct texts preset_command; /* what is started, where the operands are not a command */

    struct pump pumps[STREAM_COUNT];
    struct outlet out;
    struct outlet err;
    struct tail *tail;
    struct helper_output *helper_output; /* NULL without --ready or --log */
    struct helper_log *log;
    struct pty pty;
    bool masks_streams;  /* the user asked for it, or --exec is handed a secret */
    bool merges_streams; /* stdout goes through stderr's pipe */
    bool has_lost_output;
    int helper_input; /* our end of a helper's stdin */
    int grandchild;   /* a pidfd of the command while it is one, or -1 */

    pid_t front;
    int signals;
    int keeper_socket;
    struct requests requests;
    struct channel channel;
    bool caller_gone;
    struct buf said; /* custody's own words, kept for a remote caller */
    bool took_over;  /* this is the front, doing a dead keeper's job */
    bool job_is_alone;
    bool pausing;  /* the command was told to stop because the job was */
    int held_stop; /* in the front: the signal that said so, while it is left on the queue */
    bool lend_on_resume;
    usec_t shell_deadline; /* for it to notice that the front continued the job */
    enum event cancel;     /* the first request to end the run; EVENT_STARTED until one comes */
    struct error start_error;
};

/* Once all options are in: checks the operands. For a command that supervises a run, it also sets
 * the options that are implied, and refuses what cannot work. */
int run_complete_options(struct options *options, struct error *error);

/* Supervises a run from start to receipt, and ends the process with its status. */
int run_supervise(const struct options *options, const struct caller *caller);

/* Supervises a run with this process as its keeper, and no front. */
void run_alone(const struct options *options, const struct caller *caller);

static inline bool driver_has_lost_sandbox(const struct driver_report *report)
{
    return report->failed && report->problem.code == SANDBOX_LOST;
}

static inline bool child_is_running(const struct child *child)
{
    return child->pid > 0 && !child->exited;
}

/* The one that signals and the terminal are meant for. */
static inline struct child *run_foreground(const struct run *run)
{
    return run->shared->exec_command.pid > 0 ? &run->shared->exec_command : &run->shared->command;
}

/* Whether custody's stdout carries a command's output, rather than a helper's handshake. */
static inline bool run_passes_output_on(const struct run *run)
{
    return !run->shared->life.has_handshake || run->shared->life.has_exec;
}

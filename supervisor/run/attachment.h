/* What a run may have beside its processes. The core calls each operation on every attachment that
 * applies, in the order of `attachment_table`, and stops at the first failure. */
#pragma once

#include "helper/base/json_writer.h"
#include "helper/base/loop.h"
#include "helper/tree/spawn.h"
#include "supervisor/options/options.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/resource/verdict.h"

struct run;

/* `applies` is required. The other operations may be NULL, and are listed as they happen. */
struct attachment {
    bool (*applies)(const struct options *options);
    bool holds_resources; /* it records some in the journal, which an outer run must know of */
    bool gives_handshake; /* in the helper's place, with phases_give_handshake() */

    /* Before there is a run: checks the options, and sets those that it implies. */
    int (*complete_options)(struct options *options, struct error *error);

    /* Its state for one run; see attachment_state(). The keeper inherits a copy from the front. */
    void *(*new_state)(void);
    void (*free_state)(void *state);

    /* In the front, first of all: adds values that the run must mask. */
    int (*add_secrets)(struct run *run, struct texts *secrets, struct error *error);
    /* In the front, before it is a subreaper or has a journal entry. A failure refuses the run. */
    int (*check)(struct run *run, struct error *error);
    /* In the front, once there is a journal entry. A failure goes through the release. */
    int (*open)(struct run *run, struct error *error);
    /* In both processes, once the front has forked the keeper. */
    void (*forked)(struct run *run, bool is_front);
    /* In the keeper: records what is to be released, and then creates it. */
    int (*prepare)(struct run *run, struct error *error);
    /* Sets variables for the command that --env may override. */
    void (*add_defaults)(const struct run *run, struct texts *environment);
    /* Sets variables for the command that override --env. */
    void (*add_environment)(const struct run *run, struct texts *environment);
    /* Changes how the command is started. */
    void (*change_spawn)(struct run *run, struct spawn *spawn);
    /* In a command's process, before it gives up its privileges. */
    int (*confine)(const struct run *run, struct error *error);
    /* In the keeper, once the command has started or failed to. */
    void (*spawned)(struct run *run);
    /* Before each turn of the keeper's loop. Returns when the turn must end, or NEVER. */
    usec_t (*watch)(struct run *run, struct loop *loop);
    /* After each turn. */
    void (*advance)(struct run *run);
    /* A child of the keeper has exited with that wait status, and is about to be reaped. */
    void (*child_exited)(struct run *run, pid_t pid, int status);
    /* The helper's process has exited. Returns whether the helper goes on without it; see
     * launch_adopt(). */
    bool (*outlives_command)(struct run *run);
    /* The handshake that it was to give has not come: says what is missing. */
    void (*describe_wait)(struct run *run, struct buf *text);
    /* The wait for a handshake is over, and no process has been signalled yet. */
    void (*end_wait)(struct run *run);
    /* Adds members to a handshake that custody writes. */
    void (*add_to_handshake)(const struct run *run, struct json_writer *writer);
    /* A helper's handshake has been read, and nobody has been told of it yet. */
    void (*handshake)(struct run *run);
    /* The event that the command's exit stands for; EVENT_COUNT if it is only an exit. */
    enum event (*explain_exit)(struct run *run);
    /* Once the tree is empty, before the release; also when the run is refused. */
    void (*finish)(struct run *run);
    /* After that: adds what the release cannot learn from the journal. */
    void (*add_outcome)(struct run *run, struct outcome *outcome);
    /* In the front, after the release. */
    void (*reap)(struct run *run);
};

/* Every attachment that there is, ended by NULL. The core declares this and does not define it. */
extern const struct attachment *const attachment_table[];

/* An attachment that applies to a run. */
struct attached {
    const struct attachment *attachment;
    void *state;
};

/* What new_state() returned for this run; NULL if the attachment does not apply. */
void *attachment_state(const struct run *run, const struct attachment *attachment);

/* Chooses the attachments that apply to the run's options, and makes their states. */
void attachments_choose(struct run *run);
void attachments_free(struct run *run);

bool attachments_hold_resources(const struct run *run);
bool attachments_give_handshake(const struct run *run);
bool attachments_may_confine(const struct run *run);

/* Each of these calls the operation of that name. */
int attachments_complete_options(struct options *options, struct error *error);
enum event attachments_explain_exit(struct run *run);
int attachments_add_secrets(struct run *run, struct texts *secrets, struct error *error);
int attachments_check(struct run *run, struct error *error);
int attachments_open(struct run *run, struct error *error);
void attachments_forked(struct run *run, bool is_front);
int attachments_prepare(struct run *run, struct error *error);
void attachments_add_defaults(const struct run *run, struct texts *environment);
void attachments_add_environment(const struct run *run, struct texts *environment);
void attachments_change_spawn(struct run *run, struct spawn *spawn);
int attachments_confine(const struct run *run, struct error *error);
void attachments_spawned(struct run *run);
usec_t attachments_watch(struct run *run, struct loop *loop);
void attachments_advance(struct run *run);
void attachments_child_exited(struct run *run, pid_t pid, int status);
bool attachments_outlive_command(struct run *run);
void attachments_describe_wait(struct run *run, struct buf *text);
void attachments_end_wait(struct run *run);
void attachments_add_to_handshake(const struct run *run, struct json_writer *writer);
void attachments_handshake(struct run *run);
void attachments_finish(struct run *run);
void attachments_add_outcome(struct run *run, struct outcome *outcome);
void attachments_reap(struct run *run);

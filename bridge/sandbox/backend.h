/* A sandbox backend: one table of operations. They block, each wait has a deadline except that for
 * a command to end, and they are called with every signal blocked, in a single-threaded process. */
#pragma once

#include <errno.h>
#include <stdint.h>

#include "helper/base/buf.h"
#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"
#include "helper/mask/secrets.h"
#include "helper/tree/coprocess.h"

/* What the user asked for. What is NULL, 0 or empty was not given. */
struct sandbox_settings {
    char *image;
    char *runtime;
    char *cpus; /* a positive decimal number */
    char *cpuset;
    int64_t memory;
    int64_t disk;
    int64_t pids;
    int64_t shm_size;
    char *network;
    struct texts volumes; /* SOURCE:TARGET[:MODE] */
    bool mount_cwd;
    bool host_user;
    struct texts overlays;
    char *host;
    int64_t port;
    char *key;
    char *context;
    char *namespace;
    struct texts extras; /* KEY=VALUE, which each backend reads in its own way */
    usec_t ttl;
    int mode; /* an enum modal_mode */
    const char *user;
    const char *directory; /* inside the sandbox */
};

enum sandbox_role {
    SANDBOX_OWN,    /* the run's; it should also end by itself when its creator's process dies */
    SANDBOX_SHARED, /* --reuse: it stays running, and nothing local may be needed to keep it so */
    SANDBOX_FILES,  /* --persist: only a store of files, which other sandboxes work in */
};

struct sandbox {
    const struct sandbox_backend *backend;
    const char *backend_name;
    enum sandbox_role role;
    char *name; /* "custody-" and 16 letters and digits; no other sandbox has it */
    const char *run;
    struct secrets *secrets; /* to mask in what others say, before it is cut; may be NULL */

    /* NAME=VALUE (see helper/base/environment.h): all that cancel, destroy and look need, in any
     * later process. It goes into the journal, so it holds no secret. */
    struct texts handle;

    /* The rest is only there in the process that creates it, and in that one's forks. */
    const struct sandbox_settings *settings;
    const struct sandbox_command *only_command; /* what exec will be given; NULL for a hold */
    const struct sandbox *files;                /* the store to work in, already created; or NULL */
    /* A private local folder, which custody removes unless the role is SANDBOX_FILES. A run that is
     * not held has one only if the backend `uses_folder`. */
    const char *folder;
    const char *state_folder; /* custody's, which outlasts the run */
    const struct detached_shell
        *detached_shell; /* for the role SANDBOX_SHARED, if the backend `shares_here` */
    const char *scratch; /* set by create: a private folder inside, which goes with it */
    const struct docker_endpoint *engine; /* the real one, if DOCKER_HOST is an outer relay */
    struct link *link; /* set by create if custody runs inside: see inside/link.h */
    void *state;       /* the backend's own */
    int progress_fd;   /* where to tell of a slow step, such as a pull; or -1 */
    int interrupt;     /* readable once the run is ending: give up what is safe to give up */

    /* Create may set these for the commands that run over the link. NULL stands for the user and
     * the directory that custody inside has. */
    const char *default_user; /* USER[:GROUP] */
    const char *default_directory;
    const char *default_home; /* a HOME that is to stay, whoever the user is */

    /* Writes the handle down. It must have succeeded before anything is made. */
    int (*record)(struct sandbox *sandbox, struct error *error);
    /* Only for describe, or NULL: fills `secrets` in, before a failure is put into words. */
    void (*gather_secrets)(const struct sandbox *probe);
    void *context;
};

struct sandboxes {
    struct sandbox **items;
    size_t count;
};

#define SANDBOX_TAGS_PER_RUN (1 << 20)

struct sandbox_command {
    char *const *argv;
    const struct texts *environment; /* NAME=VALUE, added to the sandbox's; never in any argv */
    const char *directory;           /* NULL for the backend's default */
    const char *user;                /* NULL for the sandbox's own */
    bool has_terminal;               /* it gets one in the sandbox, in place of three pipes */
    bool is_tool;                    /* argv names one of custody's own tools, not a program */
    bool leaves_nothing;             /* what it leaves running is killed when it exits */
    int64_t command_tag;             /* tells it from every other command: see shell.h */
    usec_t linger;                   /* how long what it leaves working is waited for; or 0 */
    uint64_t endings;                /* a bit for each signal after which nothing is waited for */
};

/* What a command and its descendants used. */
struct sandbox_usage {
    bool is_measured;
    usec_t cpu;
    int64_t largest; /* the peak resident size of one process, in bytes */
    int64_t sampled; /* the most that its processes were seen to hold together */
    usec_t wall;
    int64_t oom_kills; /* in the whole sandbox while it ran; negative if that is not known */
};

/* The code of an error that says that the sandbox has ended, or can no longer be reached. A run
 * that fails with it is `ended_by: sandbox_lost`, and so is the hold of a command that does. */
#define SANDBOX_LOST ENOLINK

/* Added to the signal of a cancel: it is for the command alone, and does not ask it to end. */
#define SANDBOX_PASSED 256

enum sandbox_presence {
    SANDBOX_GONE,
    SANDBOX_SAID_GONE, /* a claim: a service's word, or a scan that could miss something */
    SANDBOX_THERE,
    SANDBOX_UNKNOWN,
};

struct sandbox_backend {
    const char *name;
    const char *alias;
    const char *options; /* those that it can honour, with spaces between: "image cpus persist" */
    bool is_local;       /* its commands are the run's own processes, in the run's surroundings */
    bool shares_tmp;     /* its /tmp is not the sandbox's own, so only `scratch` is private */
    bool uses_folder;    /* it needs `folder` even when it is not held */
    bool speaks_http;    /* the keeper and the driver will both need libcurl */
    bool shares_here;    /* a shared one is processes on this machine, to be born outside the run */
    bool lends_files; /* its store of files is a stopped sandbox, which one run at a time can start
                       */
    const char *secret_variables; /* those with its credentials, with spaces between; or NULL */

    /* Adds the credentials that it has in files, so that they are masked too. May be NULL. */
    void (*find_secrets)(struct texts *values);

    /* Only for a plugin that custody carries: adds the command that starts it. */
    int (*launch)(const struct sandbox *sandbox, struct texts *argv, struct texts *environment,
                  struct error *error);

    /* For a backend that has to be asked what it can do: returns the table to use in its place. */
    const struct sandbox_backend *(*describe)(struct sandbox *probe, struct error *error);

    /* For `custody doctor`. Describes what it found; a failure says how to get what is missing. */
    int (*check)(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error);

    /* Makes the sandbox. For the other two roles the handle may already hold an earlier run's, and
     * then it makes only what is missing. custody destroys what a failure leaves. */
    int (*create)(struct sandbox *sandbox, struct error *error);

    /* Runs a command on descriptors 0, 1 and 2, in a process forked for it, and returns its status
     * as a shell would give it. It returns when the command has, whatever that left running. */
    int (*exec)(struct sandbox *sandbox, const struct sandbox_command *command,
                struct error *error);

    /* Sends the signal to the command with that tag and to its descendants. For SIGKILL, goes on
     * until they are gone, and says whether they are. NULL if they are local processes. */
    enum sandbox_presence (*cancel)(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error);

    /* Whether the kernel is known to have killed a process in it for lack of memory. May be NULL.
     */
    bool (*ran_out_of_memory)(const struct sandbox *sandbox);

    /* For a sandbox that was lost: may put the cause in `why`. Returns whether it was killed as a
     * whole for lack of memory. May be NULL. */
    bool (*explain_loss)(const struct sandbox *sandbox, struct error *why);

    /* Safe to repeat, and for a sandbox that was never made. It may add to the handle. */
    int (*destroy)(struct sandbox *sandbox, struct error *error);

    /* For all but SANDBOX_GONE, `why` says why; for that, it may say what the proof was. A create
     * whose outcome the handle does not have is SANDBOX_UNKNOWN unless its sandbox is found. The
     * code of `why` may be ENOTEMPTY to say that its processes are gone, and only files are left.
     */
    enum sandbox_presence (*look)(struct sandbox *sandbox, struct error *why);

    /* A shell command that removes it, to be freed. NULL, or a NULL result, stands for a sweep. */
    char *(*remedy)(const struct sandbox *sandbox);

    /* Puts off the expiry on the service's side. It is called again and again, in a process that is
     * forked for that once the sandbox is up, and returns how long until it is next due, or NEVER.
     * It cannot record. NULL if the service has no way. */
    usec_t (*renew)(struct sandbox *sandbox);

    /* For `sweep --remote`: adds each sandbox that has custody's tag in the environment's account,
     * with a name, a role, and a handle that destroy and look can use. `probe` is only a
     * `backend_name`, `settings` and `secrets`. NULL if there is no way to list them. */
    int (*list)(struct sandbox *probe, struct sandboxes *found, struct error *error);
};

/* The first tag of a run. Its commands have this one and the SANDBOX_TAGS_PER_RUN after it. */
int64_t sandbox_first_tag(const char *run);

/* The status to give for a command: never 0 if some of its output could not be written. */
int sandbox_status(int status, bool has_lost_output);

/* The value in the handle, or NULL. */
const char *sandbox_get(const struct sandbox *sandbox, const char *name);

/* NULL removes it. Only record() writes it down. */
void sandbox_set(struct sandbox *sandbox, const char *name, const char *value);

/* "own", "shared" or "files"; and back, where anything unknown is taken for files. */
const char *sandbox_role_name(enum sandbox_role role);
enum sandbox_role sandbox_role_named(const char *name);

/* Adds one with an empty handle, that is otherwise like `probe`. Returns NULL, and adds none, if
 * the name is not one that custody gives. */
struct sandbox *sandboxes_add(struct sandboxes *sandboxes, const struct sandbox *probe,
                              const char *name, enum sandbox_role role);
void sandboxes_free(struct sandboxes *sandboxes);

/* Tells the user of a slow step, in one inert line. */
void sandbox_tell(const struct sandbox *sandbox, const char *format, ...) PRINTF_LIKE(2, 3);

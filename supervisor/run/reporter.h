/* How a run tells its caller what happens. Each caller of run_supervise() brings a reporter. */
#pragma once

#include "helper/base/error.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/verdict.h"

struct run;

/* `refused` and `message` are required. The other operations may be NULL. */
struct reporter {
    /* The caller is at the other end of a channel, and not of custody's standard streams. It always
     * gets a receipt, and the run ends if the channel closes. */
    bool is_remote;
    /* The process keeps the descriptors that it inherited, because it may run another command. */
    bool keeps_descriptors;

    /* In the front, while the run is set up. */
    void (*warn)(struct run *run, const struct texts *warnings);
    void (*add_to_header)(const struct run *run, struct record *header);
    void (*accepted)(struct run *run);
    void (*refused)(struct run *run, const struct error *error);

    /* Takes the output of the command, or of --exec, in place of custody's stdout and stderr. */
    int (*open_output)(struct run *run, bool for_exec, struct error *error);
    /* Where another log of the run goes; to be freed. A trial with a hook needs it. */
    char *(*log_path)(const struct run *run, const char *name);

    /* In the keeper, or in the front once it has taken over. */
    void (*started)(struct run *run);
    void (*handshake)(struct run *run);
    void (*tail)(struct run *run); /* the caller has asked for it */
    void (*exited)(struct run *run);
    /* After the --cleanup steps, while the run's folders are still there, if it has any. */
    void (*collect)(struct run *run);
    /* `facts` is from receipt_facts(), and may be NULL unless `is_remote`. */
    void (*released)(struct run *run, const char *facts, const struct outcome *outcome);

    /* Takes lines of custody's own, which are already masked. */
    void (*message)(struct run *run, const struct buf *lines);
};

struct caller {
    const struct reporter *reporter;
    void *context;  /* for the reporter */
    int channel;    /* -1 unless the reporter is remote */
    const char *id; /* of the run, in what is sent on the channel */
};

/* One ssh session, in which a POSIX sh runs the scripts that it is sent. They travel on stdin, so
 * the login shell never parses them and no argv shows them. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/base/random.h"
#include "helper/tree/coprocess.h"

/* Shell text that runs the next script on stdin, and reads no further. Every login shell takes it
 * between single quotes. */
#define LOGIN_NEXT_SCRIPT "IFS= read -r _custody && eval \"$_custody\""

/* How often a link shows that it is alive, and how many times in a row it may fail to. */
struct pulse {
    int seconds;
    int misses;
};

/* One of the session's outputs. A script's part lies between two copies of the login's token, since
 * a login shell may print before it, and a daemon may keep the stream open after it. */
struct login_output {
    int fd;
    enum {
        OUTPUT_BEFORE,
        OUTPUT_INSIDE,
        OUTPUT_AFTER
    } place;
    bool has_closed;
    struct buf pending;
    struct buf kept; /* what came before it, and then the script's part if there is no `target` */
    int target;
};

struct login {
    struct coprocess coprocess;
    struct login_output out; /* its descriptor is the session's stdin too */
    struct login_output err;
    struct buf unsent;
    char token[RANDOM_TOKEN_BYTES + 1];
    int input;     /* where the script's stdin comes from, or -1 */
    int interrupt; /* gives up a wait once readable; or -1 */
    usec_t timeout;
};

#define AUTO_LOGIN __attribute__((cleanup(login_close))) struct login

/* Puts where and how to log in into the handle. */
int login_take_settings(struct sandbox *sandbox, struct error *error);

struct pulse login_pulse(const struct sandbox *sandbox);

/* Start from {0}. `socket` may be NULL. With `is_master` the connection is offered there; without,
 * it is used if it is still there. */
int login_open(struct login *login, const struct sandbox *sandbox, const char *socket,
               bool is_master, struct error *error);

void login_close(struct login *login);

/* Leaves the session open for as long as this process lives. Closing it then does nothing. */
void login_keep(struct login *login);

/* Adds a script as the one line that LOGIN_NEXT_SCRIPT reads. */
void login_add_line(struct buf *out, const char *script);

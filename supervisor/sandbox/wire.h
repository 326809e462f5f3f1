/* What `custody exec` and a held sandbox say to each other, a record a line: the sandbox its
 * secrets, the caller its command with its three streams, then single bytes for signals, and last
 * the sandbox the result. Each returns 0 or a negative errno. */
#pragma once

#include "bridge/sandbox/backend.h"

struct wire_request {
    struct texts argv;
    struct texts settings; /* NAME=VALUE */
    char *directory;
    bool shell;
    bool is_tool;
    bool forwards; /* argv is a port, and no command */
    bool tty;
    char *user;
};

struct wire_result {
    int status; /* negative if the command could not be run */
    enum sandbox_presence presence;
    struct error problem;
    struct sandbox_usage usage;
    bool ran_out_of_memory;
};

int wire_send_secrets(int link, const struct texts *secrets, const struct texts *guesses,
                      bool masks_streams);
int wire_receive_secrets(int link, usec_t deadline, struct texts *secrets, struct texts *guesses,
                         bool *masks_streams);

int wire_send_request(int link, const struct wire_request *request);
int wire_receive_request(int link, struct wire_request *request);

int wire_send_result(int link, const struct wire_result *result);
int wire_receive_result(int link, usec_t deadline, struct wire_result *result);

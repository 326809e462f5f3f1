/* Starting and signalling commands in a Vercel session. */
#pragma once

#include "bridge/sandbox/vercel/api.h"

/* Starts it at most once, and gives its id, to be freed. */
int vercel_start_command(struct vercel *api, const struct sandbox_command *command, bool has_input,
                         char **id, struct error *error);

/* The exit status in a reply about a command, or -1 while it runs. */
int vercel_status_of(const struct service_call *call);

/* Runs a short script of custody's own, and returns its status. */
int vercel_run_script(struct vercel *api, const char *script, bool is_repeatable,
                      struct error *error);

enum sandbox_presence vercel_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error);

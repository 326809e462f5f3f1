/* What a plugin is told. Text that is not UTF-8 is written as an array of its bytes. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/base/json_writer.h"

/* The options that a request can carry, and so all that a plugin can honour. */
#define PLUGIN_OPTIONS                                                                             \
    "image cpus memory disk pids shm-size network volume mount-cwd host-user overlay host port "   \
    "key set user ttl persist reuse"

void request_put_settings(struct json_writer *writer, const struct sandbox_settings *settings);
void request_put_sandbox(struct json_writer *writer, const char *key,
                         const struct sandbox *sandbox);
void request_put_command(struct json_writer *writer, const struct sandbox_command *command);
void request_put_cancel(struct json_writer *writer, int64_t command_tag, int signal);

/* The backend that is a program, custody-backend-NAME. Its handle has:
 *
 *     program   the absolute path
 *     secrets   the names of the variables that hold its credentials
 *     mode      which of a built-in backend's ways this is, if custody carries the plugin
 *     state     the plugin's own handle, as JSON
 *     creating  there while nobody knows whether a create will still take effect
 */
#pragma once

#include "bridge/sandbox/backend.h"

/* It honours no option, and cannot create, until it has been described. */
extern const struct sandbox_backend plugin_backend;

/* The rest is for the table of a plugin that custody carries, which needs no describing. */
struct plugin {
    char *program;
    char *secrets;
    const char *mode; /* or NULL */
    bool prepares;
};

int plugin_check(const struct plugin *plugin, struct sandbox *probe, struct buf *found,
                 struct error *error);
int plugin_create(const struct plugin *plugin, struct sandbox *sandbox, struct error *error);
int plugin_enumerate(const struct plugin *plugin, struct sandbox *probe, struct sandboxes *found,
                     struct error *error);
int plugin_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                struct error *error);
enum sandbox_presence plugin_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error);
int plugin_destroy(struct sandbox *sandbox, struct error *error);
enum sandbox_presence plugin_look(struct sandbox *sandbox, struct error *why);

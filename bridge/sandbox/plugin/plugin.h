/* The backend that is a program, custody-backend-NAME. Its handle has:
 *
 *     program   the absolute path
 *     secrets   the names of the variables that hold its credentials
 *     state     the plugin's own handle, as JSON
 *     creating  there while nobody knows whether a create will still take effect
 */
#pragma once

#include "bridge/sandbox/backend.h"

/* It honours no option, and cannot create, until it has been described. */
extern const struct sandbox_backend plugin_backend;

/* --ready notify: the server sends READY=1, as it would to systemd. */
#pragma once

#include "supervisor/ready/check.h"

extern const struct ready_kind ready_notify_kind;

/* A real `podman system service` that belongs to one test, which must be run by root. */
#pragma once

#include "tests/support/docker.h"

/* Skips unless Podman is installed. Then starts it, with storage and a network of the test's own,
 * points DOCKER_HOST at it, and goes on as need_engine() does. The `podman` command, with no
 * options, works on the same storage. */
void need_podman(void);

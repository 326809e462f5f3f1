/* Docker for end-to-end tests: the machine's own engine, and a fake one that can misbehave. */
#pragma once

#include "tests/support/harness.h"

/* Skips unless an engine answers. Then sets, for the lines that follow:
 *
 *     IMAGE         busybox, made without a registry; by default it sleeps
 *     VOLUME_IMAGE  the same, declaring a volume at /data
 *     TAG           a word that no other test has
 *     LABEL         custody.test=$TAG
 *
 * The engine is shared. When the test ends, the containers, networks and volumes that have $LABEL,
 * or $TAG in their name, are removed, and nothing else is. */
void need_engine(void);

/* The same, and skips unless the CLI has that plugin: "compose" or "buildx". */
void need_plugin(const char *name);

/* `type` is "container", "network" or "volume". The shell expands `name`. */
void assert_in_docker(const char *type, const char *name);
void assert_not_in_docker(const char *type, const char *name);

/* Starts tests/fakes/fake-engine.py on the folder `name`, which that file describes, and points
 * DOCKER_HOST at it. `options` are the program's own. The folder may hold an earlier engine's
 * state. */
struct job *fake_engine(const char *name, const char *options);

/* Ends a fake engine, leaving its socket behind as a crashed engine does. */
void fake_engine_stop(struct job *engine);

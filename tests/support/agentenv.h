/* The real agentenv, which tests.mk installs, kept to the test's folder and to loopback. */
#pragma once

#include "tests/support/docker.h"

/* Skips unless agentenv is installed, and puts its runner in REA_AGENT_ENV_COMMAND. */
void need_agentenv(void);

/* The same with need_engine(), and makes `counter`: the example in docs/, needing no registry. */
void need_bundles(void);

enum stage {
    STAGE_FIRST_BUILD, /* of the environment's image, before there is any sandbox */
    STAGE_BUILD,       /* of the task's image */
    STAGE_DEPLOY,      /* its last step */
    STAGE_HOLD,
    STAGE_TEARDOWN, /* agentenv's own, before it has removed a container */
};

struct deployment {
    struct job *front;
    struct process keeper;
    struct process helper;
};

/* The bundle `busy` has two sandboxes. One is a container, which for STAGE_HOLD is the example's
 * environment. The other has a daemon on the host (the mark `daemon`), a task image, a container, a
 * network and two volumes.
 *
 * Starts `custody agentenv --receipt r.json busy`, and returns once it is stuck at that stage and
 * what it has made so far is seen to be there. A build stays stuck; the others, until the file
 * `open` exists. */
struct deployment deploy_until(enum stage stage);

/* The ids of its sandboxes are in the file `sandboxes`. Nothing of them, or of the run, is left. */
void assert_nothing_left(void);

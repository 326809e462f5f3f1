/* Real engines that belong to one test, which must be run by root. */
#pragma once

#include "tests/support/docker.h"

/* Moves the test into network and mount namespaces of its own, with only loopback and an empty
 * /run. An engine started there cannot see the machine's, and its bridges and mounts end with the
 * test. Clears the DOCKER_ variables. */
void enter_private_machine(void);

/* Starts the server that DOCKER_HOST already names, with its output in engine.log, and goes on as
 * need_engine() does. When the test ends, all its containers are removed and it is stopped. */
void start_own_engine(const char *line);

/* Stops that server and starts it again. */
void restart_own_engine(void);

/* A private machine and a server, for a dockerd that has only a TCP port, and wants the certificate
 * in tls/. */
void need_tls_engine(void);

/* Makes ca.pem, cert.pem and key.pem in a new folder. They serve for both ends, on 127.0.0.1. */
void make_certificates(const char *folder);

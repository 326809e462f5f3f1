/* A real sshd on loopback, with throwaway keys. Nobody's ~/.ssh is read or written. */
#pragma once

#include "tests/support/harness.h"

/* Skips unless OpenSSH is installed. Then starts the server, which lets this user in, and sets:
 *
 *     SSH_USER, SSH_PORT   for 127.0.0.1
 *     PATH                 with an `ssh` first that is the system's, reading only ssh/config
 *
 * ssh/config may be added to. ssh/log is the server's, and ssh/authorized holds the key. A session
 * has the test's PATH and DOCKER_HOST as they are now. */
struct job *need_sshd(void);

/* How many logins the server has accepted. */
int sshd_logins(void);

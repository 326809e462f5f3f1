/* Running a command in a pod, over a WebSocket. The command outlives a connection that drops, and
 * some runtimes lose the end of its output if it exits while that is being read slowly. */
#pragma once

#include "bridge/kubernetes/client.h"
#include "helper/process/child_call.h"

struct kube_exec {
    const char *pod;
    const char *container; /* NULL if there is only one */
    char *const *argv;     /* it goes into the URL, and so into the cluster's audit log */
};

/* A fork carries the bytes, and dies with the thread that started it. */
struct kube_stream {
    int fd;     /* a socket: the command's stdin and stdout. shutdown(SHUT_WR) ends its stdin */
    int errors; /* a socket with its stderr, which holds stdout up unless it is read or closed */
    struct child_call carrier;
};

#define KUBE_STREAM_CLOSED ((struct kube_stream){-1, -1, CHILD_CALL_NONE})

/* Returns once the server has accepted it. Refusals are as from kube_perform(). */
int kube_exec_start(struct kube *kube, const struct kube_exec *exec, struct kube_stream *stream,
                    struct error *error);

/* Waits for the command's status, and closes the stream whatever happens. Fails with ENOEXEC if the
 * command could not be started, ECONNRESET if the connection ended first, or ETIMEDOUT. */
int kube_exec_finish(struct kube_stream *stream, usec_t deadline, struct error *error);

/* Ends the carrier, and closes the descriptors that are not -1. */
void kube_stream_close(struct kube_stream *stream);

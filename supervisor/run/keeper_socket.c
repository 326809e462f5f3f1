#include "supervisor/run/keeper_socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/process/signals.h"

/* timeout(1), which leads custody's group, signals its child and then that group. That is one
 * request, not two. */
#define ECHO_WINDOW (10 * MILLISECOND)

void keeper_socket_send(int keeper_socket, struct message message)
{
    /* A request to end must not be lost. Hanging up needs no memory, and ends the run too. */
    if (keeper_socket >= 0 &&
        send(keeper_socket, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
        (message.type == MESSAGE_END || message.type == MESSAGE_STOP))
        shutdown(keeper_socket, SHUT_WR);
}

int keeper_socket_receive(int keeper_socket, struct message *message)
{
    ssize_t count = recv(keeper_socket, message, sizeof *message, MSG_DONTWAIT);
    if (count == sizeof *message)
        return 1;
    return count < 0 && errno != ECONNRESET ? 0 : -1;
}

static struct message request_end(struct requests *requests, const struct signalfd_siginfo *signal)
{
    struct requests before = *requests;
    *requests = (struct requests){before.passed, clock_now(), signal->ssi_signo, signal->ssi_pid};
    if (before.last_time == 0)
        return (struct message){MESSAGE_END, (int)signal->ssi_signo, signal->ssi_code == SI_KERNEL};
    bool is_echo = signal->ssi_pid == (unsigned)getpgrp() &&
                   before.last_signal == signal->ssi_signo &&
                   before.last_sender == signal->ssi_pid &&
                   requests->last_time - before.last_time < ECHO_WINDOW;
    return (struct message){.type = is_echo ? MESSAGE_NONE : MESSAGE_HURRY};
}

struct message keeper_socket_interpret(struct requests *requests,
                                       const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    /* Such as the PIPE of a failed write, or the CONT that the front sent to its whole job. */
    if (number == SIGCHLD || signal->ssi_pid == (unsigned)getpid())
        return (struct message){.type = MESSAGE_NONE};
    if (requests->passed && numbers_contain(requests->passed, number))
        return (struct message){.type = MESSAGE_PASS, .value = number};
    if (signals_ask_to_end(number))
        return request_end(requests, signal);
    if (number == SIGNAL_STOP_RUN)
        return (struct message){.type = MESSAGE_STOP};
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        return (struct message){.type = MESSAGE_PAUSE, .value = number};
    return (struct message){.type = number == SIGCONT ? MESSAGE_RESUME : MESSAGE_FORWARD,
                            .value = number};
}

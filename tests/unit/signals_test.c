/* A process that reads its stop signals stops and goes on as any other would. */
#include <criterion/criterion.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/process/signals.h"
#include "tests/unit/deadline.h"

TestSuite(signals, .timeout = DEADLINE_SECONDS);

/* It reads a TSTP and obeys it, and exits with 0 if the next signal that it reads is a CONT. */
static pid_t start_stopper(bool is_continued_first)
{
    pid_t child = fork();
    cr_assert(child >= 0);
    if (child > 0)
        return child;
    struct error error;
    /* The kernel stops only a group that has a parent outside it. */
    if (setpgid(0, 0) < 0 || signals_capture(&error) < 0)
        _exit(2);
    struct signalfd_siginfo signal;
    kill(getpid(), SIGTSTP);
    if (!signals_read_leaving_stops(&signal) || signal.ssi_signo != SIGTSTP)
        _exit(3);
    if (is_continued_first)
        kill(getpid(), SIGCONT);
    signals_let_act(SIGTSTP);
    _exit(signals_read_leaving_stops(&signal) && signal.ssi_signo == SIGCONT ? 0 : 1);
}

/* A child that has stopped is continued. */
static int next_change(pid_t child)
{
    int status = 0;
    cr_assert_eq(waitpid(child, &status, WUNTRACED), child);
    if (WIFSTOPPED(status))
        kill(child, SIGCONT);
    return status;
}

Test(signals, a_stop_lasts_until_cont)
{
    pid_t child = start_stopper(false);
    cr_assert_eq(next_change(child), W_STOPCODE(SIGTSTP));
    cr_assert_eq(next_change(child), 0);
}

Test(signals, a_cont_cancels_a_stop_that_was_read_but_not_yet_obeyed)
{
    cr_assert_eq(next_change(start_stopper(true)), 0);
}

/* Holds many helpers from one thread: starts them all, and releases them once all are up.
 *
 *     cc event_loop.c $(pkg-config --cflags --libs custody) -o event_loop
 *
 * It exits 0 if every helper came up and every release is verified. */
#include <custody.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    COUNT = 20
};

static custody_run *runs[COUNT];
static struct pollfd watched[COUNT];

/* Takes in a run's news. Returns whether it has reached `stage`, or never will. */
static bool has_settled(custody_run *run, int stage)
{
    int stages = custody_step(run);
    return stages < 0 || (stages & (stage | CUSTODY_RELEASED));
}

/* A real loop would watch its other descriptors here too. */
static void loop_until(int stage)
{
    int waiting = COUNT;
    /* Each is stepped once unasked, since an earlier call may have taken its news in. */
    for (int i = 0; i < COUNT; i++)
        watched[i] = (struct pollfd){custody_fd(runs[i]), POLLIN, POLLIN};
    while (waiting > 0) {
        for (int i = 0; i < COUNT; i++) {
            if (watched[i].revents && has_settled(runs[i], stage)) {
                watched[i] = (struct pollfd){-1, 0, 0};
                waiting--;
            }
        }
        if (waiting > 0)
            poll(watched, COUNT, -1);
    }
}

int main(void)
{
    const char *helper[] = {"sh", "-c", "echo \"{\\\"pid\\\": $$}\"; cat", NULL};
    custody_options *options = custody_options_new("helper");
    custody_options_set(options, "require", "pid");
    for (int i = 0; i < COUNT; i++)
        custody_start(options, helper, &runs[i]);
    custody_options_free(options);

    loop_until(CUSTODY_HANDSHAKE);
    for (int i = 0; i < COUNT; i++)
        custody_release(runs[i], 0);
    loop_until(CUSTODY_RELEASED);

    int failures = 0;
    for (int i = 0; i < COUNT; i++) {
        const char *pid = custody_handshake_field(runs[i], "pid");
        if (custody_release(runs[i], 0) == 0 && custody_wait(runs[i], CUSTODY_HANDSHAKE, 0) == 0) {
            printf("run %s held process %s, and nothing is left\n", custody_id(runs[i]), pid);
        } else {
            fprintf(stderr, "%s\n", custody_error(runs[i]));
            failures++;
        }
        custody_run_free(runs[i]);
    }
    return failures > 0;
}

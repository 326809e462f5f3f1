/* Holds a helper up, reads its handshake, releases it, and prints the receipt.
 *
 *     cc embed.c $(pkg-config --cflags --libs custody) -o embed
 *     ./embed [HELPER [ARGUMENT...]]
 *
 * It exits 0 if the helper came up and the release is verified. */
#include <custody.h>
#include <stdio.h>

/* Leaves a job behind, as real helpers do, and holds until its stdin closes. */
static const char *const careless_helper[] = {
    "sh", "-c", "sleep 600 & echo '{\"url\": \"http://127.0.0.1:8000\"}'; cat", NULL};

int main(int argc, char **argv)
{
    const char *const *helper = argc > 1 ? (const char *const *)argv + 1 : careless_helper;

    /* A failure in these is reported by custody_start(). */
    custody_options *options = custody_options_new("helper");
    custody_options_set(options, "handshake-timeout", "30s");

    custody_run *run;
    int result = custody_start(options, helper, &run);
    if (result == 0)
        result = custody_wait(run, CUSTODY_HANDSHAKE, -1);
    if (result == 0) {
        fprintf(stderr, "the helper is up: %s\n", custody_handshake(run));
        result = custody_release(run, -1);
    }

    if (result < 0)
        fprintf(stderr, "%s\n", custody_error(run));
    if (custody_receipt(run))
        puts(custody_receipt(run));
    custody_run_free(run);
    custody_options_free(options);
    return result < 0;
}

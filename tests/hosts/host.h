/* `host SCENARIO [ARGUMENT...]` uses libcustody as a program would. It exits 0 in silence, or says
 * which check failed. It runs in an end-to-end test's folder, with the fixtures on PATH. */
#pragma once

#include <custody.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOREVER (-1)
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(line) ARGV("sh", "-c", line)

/* A helper that is the mark `a`, and has left the mark `daemon` in a session of its own. */
#define MARKED_HELPER                                                                              \
    SHELL("setsid mark daemon & await daemon; exec mark a fake-helper --say '{\"port\": 80}'")

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_HAS(text, part) check_has(__FILE__, __LINE__, text, part)

/* Defines a scenario, which has its arguments as `arguments`. */
#define SCENARIO(name)                                                                             \
    static void name(char **arguments);                                                            \
    __attribute__((constructor)) static void offer_##name(void)                                    \
    {                                                                                              \
        offer(#name, name);                                                                        \
    }                                                                                              \
    static void name(__attribute__((unused)) char **arguments)

void offer(const char *name, void (*scenario)(char **arguments));
_Noreturn void fail(const char *file, int line, const char *what);
void check_has(const char *file, int line, const char *text, const char *part);

/* These start a run, and free the options. */
custody_run *start(custody_options *options, const char *const *argv);
custody_run *start_until(int stage, custody_options *options, const char *const *argv);

/* Brings MARKED_HELPER up, and checks that both marks are alive. */
custody_run *hold_marks(void);

/* Checks that the release is verified, and frees the run. */
void finish(custody_run *run);

bool is_alive(const char *mark);
bool has_children(void);
int count_descriptors(void);

/* The pid of the host's only child. */
pid_t only_child(void);

/* Reads to the end, and closes `fd`. The text lasts until the thread's next call. */
const char *read_all(int fd);

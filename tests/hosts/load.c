/* Many runs in one host: from threads, in turn, and at once. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/hosts/host.h"

enum {
    THREADS = 16,
    RUNS_PER_THREAD = 10,
    BATCH = 4,
};

static pthread_barrier_t starting_line;

static long number(const char *text)
{
    CHECK(text);
    return strtol(text, NULL, 10);
}

static void *start_and_release(void *options)
{
    pthread_barrier_wait(&starting_line);
    for (int i = 0; i < RUNS_PER_THREAD; i++) {
        custody_run *run;
        CHECK(custody_start(options, SHELL("echo \"{\\\"pid\\\": $$}\"; exec cat"), &run) == 0);
        CHECK(custody_wait(run, CUSTODY_HANDSHAKE, FOREVER) == 0);
        CHECK(number(custody_handshake_field(run, "pid")) == custody_pid(run));
        finish(run);
    }
    return NULL;
}

SCENARIO(threads)
{
    custody_options *shared = custody_options_new("helper");
    pthread_t all[THREADS];
    pthread_barrier_init(&starting_line, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&all[i], NULL, start_and_release, shared) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    custody_options_free(shared);
}

static void *only_start(void *run)
{
    *(custody_run **)run = hold_marks();
    return NULL;
}

SCENARIO(a_run_outlives_the_thread_that_started_it)
{
    pthread_t thread;
    custody_run *run;
    CHECK(pthread_create(&thread, NULL, only_start, &run) == 0 && pthread_join(thread, NULL) == 0);
    const char *tail;
    CHECK(custody_tail(run, FOREVER, &tail) == 0 && is_alive("a"));
    CHECK(custody_release(run, FOREVER) == 0);
    CHECK_HAS(custody_receipt(run), "\"ended_by\":\"stop\"");
    finish(run);
}

/* Half are left to end, and half are freed while they may be live. */
static void run_batch(void)
{
    custody_run *runs[BATCH];
    for (int i = 0; i < BATCH; i++) {
        custody_options *options = custody_options_new("run");
        custody_options_add_secret(options, "hunter2-hunter2");
        custody_options_set_stream(options, STDOUT_FILENO, CUSTODY_PIPE);
        runs[i] = start(options, ARGV("true"));
    }
    for (int i = 0; i < BATCH; i += 2) {
        CHECK(custody_wait(runs[i], CUSTODY_RELEASED, FOREVER) == 0);
        CHECK(custody_status(runs[i]) == 0);
        finish(runs[i]);
        custody_run_free(runs[i + 1]);
    }
}

/* Without malloc's per-thread cache, which counts as in use, the figure is exact. */
static size_t heap_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
    return mallinfo2().uordblks;
#else
    return (size_t)mallinfo().uordblks;
#endif
}

SCENARIO(in_turn)
{
    run_batch();
    size_t before = heap_in_use();
    for (long left = number(arguments[0]); left > 0; left -= BATCH)
        run_batch();
    CHECK(heap_in_use() == before);
}

/* Brings that many helpers up, says so, and releases them all when its stdin ends. */
SCENARIO(at_once)
{
    long count = number(arguments[0]);
    int descriptors = count_descriptors();
    custody_run **runs = calloc((size_t)count, sizeof(custody_run *));
    CHECK(runs);
    for (long i = 0; i < count; i++)
        runs[i] = start(custody_options_new("helper"), SHELL("echo {}; exec cat"));
    for (long i = 0; i < count; i++)
        CHECK(custody_wait(runs[i], CUSTODY_HANDSHAKE, FOREVER) == 0);
    CHECK(count_descriptors() == descriptors + count);
    dprintf(STDOUT_FILENO, "holding\n");
    read_all(dup(STDIN_FILENO));
    for (long i = 0; i < count; i++)
        custody_release(runs[i], 0);
    for (long i = 0; i < count; i++)
        finish(runs[i]);
    free(runs);
}

static long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Makes that many MiB resident. Then, for each byte on stdin, prints how long a start took. */
SCENARIO(time_starts)
{
    size_t size = (size_t)number(arguments[0]) << 20;
    char *ballast = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(ballast != MAP_FAILED);
    /* Small pages are the hard case, since a fork would copy a table entry for each. */
    madvise(ballast, size, MADV_NOHUGEPAGE);
    memset(ballast, 1, size);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        long began = nanoseconds();
        custody_run *run = start_until(CUSTODY_STARTED, custody_options_new("run"), ARGV("true"));
        long took = nanoseconds() - began;
        finish(run);
        dprintf(STDOUT_FILENO, "%ld\n", took);
    }
}

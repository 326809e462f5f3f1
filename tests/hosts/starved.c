/* Fails each of the library's allocations in turn. Linked with the static library, whose calls the
 * linker can redirect. */
#include "tests/hosts/host.h"

static long allowed = -1; /* allocations until the failure; negative for no limit */
static bool stays_empty;
static bool has_failed;

static bool may_allocate(void)
{
    bool fails = allowed == 0;
    has_failed = has_failed || fails;
    if (allowed > 0 || (fails && !stays_empty))
        allowed--;
    return !fails;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return may_allocate() ? __real_##name arguments : NULL;                                    \
    }

WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, (const char *text), (text))

/* The static library has a function of this name too, which must be its own affair. */
int json_parse(void);
int json_parse(void)
{
    abort();
}

static void live_one_run(void)
{
    custody_options *options = custody_options_new("helper");
    custody_options_set(options, "require", "port");
    custody_options_add_secret(options, "hunter2-hunter2");
    custody_options_keep_fd(options, STDIN_FILENO, 7);
    custody_options_set_stream(options, STDOUT_FILENO, CUSTODY_PIPE);
    custody_options_set_program(options, getenv("CUSTODY_PROGRAM"));
    custody_run *run;
    int result = custody_start(options, MARKED_HELPER, &run);
    bool started = result == 0;
    const char *tail;
    if (result == 0)
        result = custody_wait(run, CUSTODY_HANDSHAKE, FOREVER);
    if (result == 0)
        result = custody_tail(run, FOREVER, &tail);
    if (result == 0)
        result = custody_release(run, FOREVER);
    CHECK(result == (has_failed ? -ENOMEM : 0));
    if (has_failed)
        CHECK_HAS(custody_error(run), "memory");
    if (started && !stays_empty)
        CHECK(custody_release(run, FOREVER) == 0);
    custody_run_free(run);
    custody_options_free(options);
}

static void fail_each_allocation(void)
{
    long count = 0;
    do {
        has_failed = false;
        allowed = count++;
        live_one_run();
        allowed = -1;
        for (const char *const *mark = ARGV("a", "daemon"); *mark; mark++)
            CHECK(access(*mark, F_OK) < 0 || (!is_alive(*mark) && unlink(*mark) == 0));
    } while (has_failed);
    CHECK(count > 20);
}

SCENARIO(memory_runs_out_once)
{
    fail_each_allocation();
}

SCENARIO(memory_runs_out_for_good)
{
    stays_empty = true;
    fail_each_allocation();
}

/* Bad usage and bad set-ups exit 125, say what is wrong, and start nothing. */
#include "tests/support/harness.h"

/* Returns the message. */
static const char *refused(const char *arguments)
{
    struct outcome run = exits(125, "custody %s -- touch started", arguments);
    ok("test ! -e started");
    cr_assert_str_empty(run.out);
    assert_has(run.err, "custody: ");
    assert_journal_empty();
    return run.err;
}

static void assert_values_refused(const char *command, const char *option,
                                  const char *const *values)
{
    for (; *values; values++)
        assert_has(refused(text("%s %s '%s'", command, option, *values)), option);
}

#define REFUSES(command, option, ...)                                                              \
    assert_values_refused(command, option, (const char *const[]){__VA_ARGS__, NULL})

E2E(usage, help_and_version_go_to_stdout)
{
    assert_has(ok("custody --version").out, "custody ");
    assert_has(ok("custody --help").out, "sweep");
    assert_has(ok("custody run --help").out, "--timeout");
    assert_has(ok("custody helper --help").out, "--handshake-timeout");
    assert_has(ok("custody sandbox --help").out, "BACKEND is local, docker, ");
    ok("for command in ps stop sweep forget doctor; do"
       "    custody $command --help | grep -e --json || exit;"
       "done");
}

E2E(usage, something_is_missing)
{
    exits(125, "custody");
    exits(125, "custody run");
    exits(125, "custody helper --");
    exits(125, "custody stop");
    exits(125, "custody forget");
    assert_has(exits(125, "custody run --timeout").err, "--timeout");
}

E2E(usage, the_nearest_name_is_suggested)
{
    assert_has(refused("run --timout 1"), "--timout");
    assert_has(refused("run --timout 1"), "--timeout");
    assert_has(refused("run --reciept=r.json"), "--receipt");
    assert_has(refused("helper --skip-nose"), "--skip-noise");
    assert_has(exits(125, "custody swep").err, "sweep");
    assert_has(exits(125, "custody ps --jsno").err, "--json");
}

E2E(usage, an_option_of_another_command)
{
    assert_has(refused("run --skip-noise"), "--skip-noise");
    assert_has(refused("run --exec true"), "--exec");
}

E2E(usage, bad_durations_and_sizes)
{
    REFUSES("run", "--timeout", "", "soon", "-1", "1x", "1.5.2s", "nan", "99999999999999999999h");
    REFUSES("run", "--grace", "s");
    REFUSES("helper", "--handshake-timeout", "1 s");
    REFUSES("run", "--tail", "", "-1", "12Q", "99999999999999999999G");
}

E2E(usage, bad_values)
{
    REFUSES("run", "--contain", "jail");
    REFUSES("run", "--owner", "me", "0", "-1", "99999999999");
    REFUSES("run", "--keep-fd", "x", "-1", "77");
    REFUSES("run", "--env", "", "=value");
    REFUSES("helper", "--clean-exit", "", "zero", "256");
    REFUSES("helper", "--handshake-fd", "x", "0");
    REFUSES("helper", "--profile", "other");
    assert_has(refused("run --quiet=yes"), "--quiet");
}

E2E(usage, an_empty_selector)
{
    without_engine();
    REFUSES("run", "--docker-name", "");
    REFUSES("run", "--docker-label", "", "key=", "=value");
}

E2E(usage, a_secret_that_is_too_short_or_unreadable)
{
    setenv("SHORT", "q7z", 1);
    const char *message = refused("run --redact-env SHORT");
    assert_has(message, "SHORT");
    assert_lacks(message, "q7z");
    assert_has(refused("run --redact-file no-such-file"), "no-such-file");
}

E2E(usage, a_missing_working_directory)
{
    assert_has(refused("run --cwd no-such-folder"), "no-such-folder");
}

E2E_USER(usage, an_unwritable_receipt_path)
{
    ok("mkdir -m 555 closed");
    assert_has(refused("run --receipt closed/r.json"), "closed");
    assert_has(refused("run --receipt absent/r.json"), "absent");
    assert_has(refused("run --receipt closed"), "closed");
}

E2E(usage, options_after_the_command_are_the_commands)
{
    cr_assert_str_eq(output("custody run --timeout=1h -- echo --timeout -- x"), "--timeout -- x");
}

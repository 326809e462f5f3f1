/* Modal through the real SDK, which talks gRPC to tests/fakes/cloud/fake_modal.py. */
#include "tests/support/cloud.h"

#define RUN "custody sandbox modal --mode direct --receipt r.json "
#define SANDBOX "(.release.resources[] | select(.kind == \"sandbox\"))"
#define TOKEN(name) "MODAL_TOKEN_ID=ak-" name " MODAL_TOKEN_SECRET=as-" name " "
#define SENT(method) "[.[] | select(.path == \"/" method "\")]"

static const char *use_modal(const char *options)
{
    const char *python = need_sdk("modal");
    fake_cloud("modal", options);
    setenv("MODAL_SERVER_URL", fake_state(".grpc"), 1);
    setenv("MODAL_TOKEN_ID", "ak-acme-first", 1);
    setenv("MODAL_TOKEN_SECRET", "as-acme-first", 1);
    setenv("CUSTODY_MODAL_PYTHON", python, 1);
    return python;
}

static void assert_running(int count)
{
    cr_assert_str_eq(fake_state(".running"), text("%d", count));
}

static void assert_removed(void)
{
    assert_json("r.json", ".release.verified and " SANDBOX ".state == \"removed\"");
    assert_running(0);
    assert_journal_empty();
}

/* Leaves a running sandbox, and the journal's entry for it. */
static void leave_one(const char *options)
{
    fake_faults("{match: \"Terminate\", status: 401}");
    exits(123, RUN "%s -- true", options);
    assert_running(1);
    fake_faults("[]");
}

/* The whole suite takes minutes, spent on importing the SDK for each call, where a sanitizer sees
 * nothing. The C that speaks to a plugin meets every case in conformance/example_plugin. */
E2E(sandbox_modal_direct, conformance)
{
    use_modal("");
#ifdef __SANITIZE_ADDRESS__
    conforms("--case doctor --case receipt --case both_killed modal --mode direct", "");
#else
    conforms("modal --mode direct", NEED_STATIC " reuse lost");
#endif
    assert_running(0);
}

E2E(sandbox_modal_direct, auto_passes_over_an_expired_login)
{
    use_modal("");
    ok("mkdir ~/.hermes && jq -n '.providers.nous = {access_token: \"gw-token-first\", "
       "expires_at: \"2020-01-01T00:00:00Z\"}' >~/.hermes/auth.json");
    ok("MODAL_GATEWAY_URL=$FAKE custody sandbox modal --receipt r.json -- true");
    assert_removed();
}

E2E(sandbox_modal_direct, options_name_tags_and_expiry_reach_the_service)
{
    use_modal("--piece 5");
    struct outcome run =
        exits(7, RUN "--image tool:1 --cpus 0.5 --memory 1G --network none --quiet "
                     "-- sh -c 'sleep 900 & printf \"a\\036b\\036\"; exit 7'");
    cr_assert_str_eq(run.out, "a\036b\036");
    assert_removed();
    write_file("state", fake_state("."));
    assert_json("state",
                ".images[0] == [\"FROM tool:1\"] and (.sandboxes[0] | "
                ".tags[0] == {tag_name: \"custody-sandbox\", tag_value: .name} and "
                ".result.status == \"GENERIC_STATUS_TERMINATED\" and (.definition | "
                ".timeout_secs == 3600 and .network_access.network_access_type == \"BLOCKED\" and "
                ".resources.milli_cpu_max == 500 and .resources.memory_mb_max == 1024))");
}

E2E(sandbox_modal_direct, what_cannot_be_done_is_an_error_that_says_so)
{
    use_modal("");
    assert_has(exits(125, RUN "--disk 1G -- true").err, "cannot honour --disk");
    assert_has(exits(125, RUN "--ttl 25h -- true").err, "at most 24h");
    assert_has(exits(125, RUN "--image $'a\\nRUN b' -- true").err, "not the name of an image");
    assert_has(exits(125, RUN "--image missing -- true").err, "manifest unknown");
    assert_has(exits(125, RUN "--ttl 1s -- true").err, "between 10s and");
    cr_assert_str_eq(fake_state(".sandboxes"), "[]");
    assert_journal_empty();
}

E2E(sandbox_modal_direct, hermes_defaults)
{
    use_modal("");
    ok("TERMINAL_ENV=modal TERMINAL_CONTAINER_DISK=51200 custody sandbox hermes -- true");
    cr_assert_str_eq(fake_state(".sandboxes[0].definition.resources.memory_mb"), "5120");
    assert_has(fake_state(".images"), "nikolaik/python-nodejs");
}

E2E(sandbox_modal_direct, python_is_found_and_imports_nothing_from_here)
{
    const char *python = use_modal("");
    ok("for m in modal json linecache; do echo 'open(\"imported\", \"w\")' >$m.py; done; "
       "mkdir bin; ln -s $(dirname %s)/modal bin; /usr/bin/python3 -Im venv --without-pip bare",
       python);
    assert_has(exits(125, "CUSTODY_MODAL_PYTHON=bare/bin/python " RUN "-- true").err,
               "pipx install modal");
    assert_has(exits(125, "CUSTODY_MODAL_PYTHON=./none " RUN "-- true").err, "not a program");
    unsetenv("CUSTODY_MODAL_PYTHON");
    assert_has(ok("PATH=$PWD/bin:$PATH custody doctor modal").out,
               "workspace acme, environment main");
    ok("test ! -e imported");
    assert_journal_empty();
}

E2E(sandbox_modal_direct, credentials_from_the_profile_are_masked)
{
    use_modal("");
    unsetenv("MODAL_TOKEN_ID");
    unsetenv("MODAL_TOKEN_SECRET");
    write_file("home/.modal.toml",
               "[default]\ntoken_id = \"ak-acme-filed\"\ntoken_secret='as-acme-filed'\n");
    fake_faults("{match: \"Terminate\", status: 401, body: {message: \"no: as-acme-filed\"}}");
    struct outcome run = exits(123, "echo as-acme-filed | " RUN "-- cat");
    cr_assert_str_eq(run.out, "[redacted]\n");
    assert_has(run.err, "no: [redacted]");
    assert_has(exits(123, "custody sweep").err, "no: [redacted]");
    exits(1, "grep -r acme-filed r.json $CUSTODY_STATE_DIR");
}

E2E(sandbox_modal_direct, sweep_uses_only_the_recorded_place)
{
    use_modal("");
    setenv("MODAL_ENVIRONMENT", "dev", 1);
    leave_one("");
    unsetenv("MODAL_ENVIRONMENT");
    cr_assert_str_eq(fake_state(".sandboxes[0].place[1]"), "dev");
    assert_has(exits(123, TOKEN("other-one") "custody sweep").err, "in the workspace 'acme'");
    exits(123, "env -u MODAL_TOKEN_ID -u MODAL_TOKEN_SECRET custody sweep");
    setenv("MODAL_SERVER_URL", output("echo $FAKE"), 1);
    assert_has(exits(123, TOKEN("acme-elsewhere") "custody sweep").err, "not for that address");
    assert_lacks(fake_requests("."), "acme-elsewhere");
    assert_running(1);
    ok("env -u CUSTODY_MODAL_PYTHON custody sweep");
    assert_removed();
}

E2E(sandbox_modal_direct, terminate_that_fails_is_never_taken_for_removal)
{
    static const char *const faults[] = {"status: 200", "status: 429", "status: 500", "status: 404",
                                         "gate: \"never\""};
    use_modal("");
    leave_one("");
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        fake_faults("{match: \"Terminate\", %s}", faults[i]);
        exits(123, "custody sweep");
        assert_json("r.json", SANDBOX ".state == \"remaining\"");
    }
    fake_faults("{match: \"SandboxWait\", status: 404, times: 1}");
    ok(TOKEN("acme-second") "custody sweep");
    assert_removed();
}

E2E(sandbox_modal_direct, lost_replies_make_one_sandbox_and_run_one_command)
{
    use_modal("");
    fake_faults("[{match: \"SandboxCreate\", drop: true}, "
                "{match: \"ExecStart\", drop: true, times: 1}]");
    ok(RUN "-- sh -c 'echo ran >>/tmp/count'");
    cr_assert_str_eq(output("cat fake.*/sb-*/tmp/count"), "ran");
    cr_assert_str_eq(fake_state(".sandboxes | length"), "1");
    cr_assert_str_eq(fake_requests(SENT("TaskExecStart") " | length"), "2");
    assert_removed();
}

static void interrupt_at(const char *method, const char *fault)
{
    use_modal("");
    fake_faults("{match: \"%s\", %s}", method, fault);
    struct job *job = start("exec " RUN "-- true");
    fake_await(text("any(.requests[]; .path == \"/%s\")", method));
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    cr_assert_str_eq(fake_requests(SENT("TaskExecStart")), "[]");
    assert_removed();
}

E2E(sandbox_modal_direct, interrupt_while_the_image_is_built_leaves_no_doubt)
{
    interrupt_at("ImageGetOrCreate", "gate: \"never\"");
    cr_assert_str_eq(fake_state(".sandboxes"), "[]");
}

E2E(sandbox_modal_direct, interrupt_during_a_create_that_answers_late_leaves_nothing)
{
    interrupt_at("SandboxCreateV2", "before: 1, late_gate: \"never\"");
    cr_assert_str_eq(fake_state(".sandboxes | length"), "1");
}

E2E(sandbox_modal_direct, create_that_commits_after_the_run_is_unknown_until_a_sweep_finds_it)
{
    use_modal("");
    fake_faults("{match: \"SandboxCreate\", gate: \"%s/open\"}", output("pwd"));
    struct job *job = start("exec " RUN "-- true");
    fake_await("any(.requests[]; .path == \"/SandboxCreateV2\")");
    job_signal(job, SIGTERM);
    assert_has(job_exits(job, 123).err, "may yet appear");
    ok("touch open");
    fake_await(".state.running == 1");
    ok("custody sweep");
    assert_removed();
}

E2E(sandbox_modal_direct, expiry_ends_a_command_with_a_reason_and_keeps_the_files)
{
    use_modal("--minute 0.1");
    struct outcome run =
        exits(125, RUN "--persist k --ttl 150m -- sh -c 'echo kept >note; sleep 900'");
    assert_has(run.err, "has expired");
    cr_assert_str_eq(output(RUN "--persist k --ttl 24h -- cat note"), "kept");
    cr_assert_str_eq(fake_state(".volumes | length"), "1");
    exits(123, TOKEN("other-one") "custody stop $(custody ps --json | jq -r '..|.run? // empty')");
    ok("custody stop $(custody ps --json | jq -r '..|.run? // empty')");
    cr_assert_str_eq(fake_state(".volumes"), "[]");
}

E2E(sandbox_modal_direct, sandbox_expires_once_custody_is_killed)
{
    use_modal("--minute 0.1");
    struct job *job = start("exec " RUN "--ttl 150m -- sh -c 'echo up; sleep 900'");
    job_first_line(job);
    struct process keeper = process_open(
        (pid_t)strtol(output("custody ps --json | jq '..|.keeper_pid? // empty'"), NULL, 10));
    job_signal(job, SIGSTOP);
    process_signal(keeper, SIGSTOP);
    assert_running(1);
    process_signal(keeper, SIGKILL);
    fake_faults("{match: \"Terminate\", status: 401}");
    job_signal(job, SIGKILL);
    fake_await(".state.sandboxes[0].result.status == \"GENERIC_STATUS_TIMEOUT\"");
    sh("custody sweep");
    assert_json("r.json", SANDBOX ".state == \"removed\"");
}

E2E(sandbox_modal_direct, remote_sweep_pages_and_spares_what_is_live_or_not_ours)
{
    const char *python = use_modal("");
    job_first_line(start("exec " RUN "--hold"));
    ok("%s -c 'import modal; app = modal.App.lookup(\"custody\")\n"
       "for n in None, \"odd\", \"custody-\" + \"a\" * 16:\n"
       "  modal.Sandbox.create(\"sleep\", \"900\", app=app, image=modal.Image.from_registry(\"i\"),"
       " tags=n and {\"custody-sandbox\": n, \"custody-role\": \"own\"})'",
       python);
    cr_assert_str_eq(output("custody sweep --remote modal"),
                     "custody-aaaaaaaaaaaaaaaa: not in this journal");
    assert_running(4);
    ok("custody sweep --remote modal --force");
    cr_assert_str_eq(fake_state("[.sandboxes[].result == {}]"), "[true,true,true,false]");
}

/* custody agentenv, and its doctor, on the real agentenv. */
#include "tests/support/agentenv.h"
#include "tests/support/pty.h"

#define SNAPSHOT "find counter -printf '%%p %%m %%T@\\n' | sort"

/* A bundle `bare` whose task `box` is one sandbox that needs no Docker, and then `steps`. */
static void make_bare_bundle(const char *steps)
{
    ok("mkdir -p bare/tasks");
    write_file("bare/tasks/box.json",
               text("[{\"id\": \"box\", \"type\": \"deploy_sandbox\", \"sandbox_name\": \"box\","
                    "\"sandbox_mode\": \"vm\", \"exposed_ports\": [8000]}%s]",
                    steps));
}

E2E(agentenv, the_example_answers_a_tool_call_and_stays_unchanged)
{
    need_bundles();
    ok("cp -R counter/envs/counter counter/envs/second &&"
       "jq '. + [.[0] + {id: \"second\", env_id: \"second\"}]' counter/tasks/smoke.json > two &&"
       "mv two counter/tasks/smoke.json");
    const char *before = output(SNAPSHOT);
    setenv("PYTHONDONTWRITEBYTECODE", "", 1);
    struct outcome run = ok(
        "cp \"$(command -v custody)\" alone && ./alone agentenv --receipt r.json counter --exec '"
        "echo \"$CUSTODY_HANDSHAKE_ENVIRONMENTS\" | jq -r .[].sandbox_id > sandboxes &&"
        "docker top agent-$CUSTODY_HANDSHAKE_SANDBOX_ID > processes &&"
        "python3 -B %s $CUSTODY_HANDSHAKE_MCP_URL add {\\\"amount\\\":42}'",
        built_path("examples/mcp_call.py"));
    cr_assert_str_eq(run.out, "the total is 42\n");
    cr_assert_str_eq(run.err, "");
    assert_json("r.json", ".exit_code == 0 and .release.by == \"exit_code\" and "
                          "(.handshake.fields | keys) == "
                          "[\"base_url\", \"control_token\", \"environments\", \"mcp_url\", "
                          "\"sandbox_id\"]");
    assert_json("r.json", ".handshake.fields | [.environments[].name] == [\"counter\", \"second\"] "
                          "and .mcp_url == .environments[0].mcp_url "
                          "and .mcp_url != .environments[1].mcp_url");
    assert_nothing_left();
    cr_assert_str_eq(output(SNAPSHOT), before);
}

/* Makes the environment `crash` of the example, on the small image. */
static void add_crashing_environment(void)
{
    ok("mkdir counter/envs/crash && sed s/counter/crash/ counter/envs/counter/env.toml "
       "> counter/envs/crash/env.toml &&"
       "sed 's/\"counter\"/\"crash\"/' counter/tasks/smoke.json > counter/tasks/crash.json");
    write_file(
        "counter/envs/crash/Dockerfile",
        text("FROM %s\nLABEL %s\nCMD echo opening $((6 * 7)); echo no database >&2; exit 3\n",
             getenv("IMAGE"), getenv("LABEL")));
}

E2E(agentenv, a_server_that_crashes_fails_at_once_with_its_log_after_progress_on_a_terminal)
{
    need_bundles();
    add_crashing_environment();
    pty_open();
    pty_enter("custody agentenv --receipt r.json counter crash");
    wait_until("test -s r.json");
    pty_expect("custody: Step 1/");
    pty_expect("custody: [tasks/crash.json] step 1/1");
    pty_expect("exited with status 3");
    assert_has(pty_prompt(122), "opening 42");
    assert_json("r.json", "(.handshake.error | contains(\"exited with status 3\")) and "
                          "(.stderr.tail | contains(\"opening 42\") and contains(\"no database\") "
                          "and (contains(\"Traceback\") | not)) and .exit_code == 2");
    ok("jq -r .handshake.error r.json | grep -o 'local-.\\{8\\}' > sandboxes");
    assert_nothing_left();
}

E2E(agentenv, only_a_task_container_that_is_waited_for_fails_the_deploy_by_exiting)
{
    need_bundles();
    make_bare_bundle("");
    ok("mkdir -p bare/artifacts/job && touch bare/artifacts/job/input");
    write_file("bare/artifacts/job/artifact.toml", "type = \"file_artifact_universe\"\n");
    write_file(
        "bare/artifacts/job/Dockerfile",
        text("FROM %s\nLABEL %s\nCMD echo gave up; exit 4\n", getenv("IMAGE"), getenv("LABEL")));
    ok("jq '{type: \"run_docker_container\", sandbox_name: \"box\", "
       "docker_context_artifact_id: \"job\"} as $run | . + ["
       "$run + {id: \"once\", container_name: \"once\"},"
       "$run + {id: \"db\", container_name: \"db\", ready_command: \"false\"}]' "
       "bare/tasks/box.json > bare/tasks/smoke.json");
    const char *said = exits(122, "custody agentenv --receipt r.json bare").err;
    assert_has(said, "the container db-local-");
    assert_has(said, "exited with status 4: gave up");
    ok("jq -r .handshake.error r.json | grep -o 'local-.\\{8\\}' > sandboxes");
    assert_nothing_left();
}

E2E(agentenv, a_bare_sandbox_is_held_without_any_engine)
{
    need_agentenv();
    without_engine();
    make_bare_bundle("");
    struct job *run = start("exec custody agentenv --receipt r.json --cwd / bare box");
    write_file("handshake", job_first_line(run));
    assert_json("handshake", ".mcp_url == null and .sandbox_id == .sandboxes[0].id and "
                             ".base_url == .sandboxes[0].urls[\"8000\"] and .base_url != null");
    ok("test -d \"$(jq -r '.sandboxes[0].directory' handshake)\"");
    job_close_input(run);
    job_exits(run, 0);
    assert_json("r.json", ".exit_code == 0 and .release.verified");
    cr_assert_str_eq(output("ls -A \"$TMPDIR\""), "");
}

E2E(agentenv, a_failed_step_is_reported_and_torn_down)
{
    need_agentenv();
    without_engine();
    make_bare_bundle(", {\"id\": \"again\", \"type\": \"deploy_sandbox\", "
                     "\"sandbox_name\": \"box\", \"sandbox_mode\": \"vm\"}");
    assert_has(exits(122, "custody agentenv --receipt r.json bare box").err, "already deployed");
    assert_json("r.json",
                ".handshake.status == \"error\" and .exit_code == 2 and .release.verified");
}

E2E(agentenv, a_missing_task_is_named)
{
    need_agentenv();
    without_engine();
    make_bare_bundle("");
    const char *said = exits(122, "custody agentenv --receipt r.json bare").err;
    assert_has(said, "box");
    cr_assert_str_eq(strchr(said, '\n'), "\n", "more than one line: %s", said);
    assert_json("r.json", "(.handshake.error | contains(\"smoke\")) and .exit_code == 2");
}

E2E(agentenv, the_shared_registry_is_kept)
{
    need_engine();
    need_agentenv();
    require("! docker container inspect agentenv-registry", "this engine has a registry already");
    make_bare_bundle("");
    ok("custody agentenv --receipt r.json bare box "
       "--exec 'docker create --name agentenv-registry -l $LABEL $IMAGE'");
    assert_in_docker("container", "agentenv-registry");
    assert_json("r.json",
                "any(.release.resources[]; .name == \"agentenv-registry\" and .state == \"kept\")");
}

/* What a sandbox makes round the relay, with no handshake ever naming it. */
E2E(agentenv, the_folder_names_the_sandboxes_until_they_are_gone)
{
    need_engine();
    setenv("ID", output("echo local-${TAG:2:8}"), 1);
    setenv("ENGINE", output("docker context inspect -f '{{.Endpoints.docker.Host}}'"), 1);
    write_file("python3", "#!/bin/sh -e\n"
                          "export DOCKER_HOST=$ENGINE\n"
                          "mkdir -p \"$3/sandboxes/agent-env-$ID-x\"\n"
                          "docker create --name agent-$ID -l $LABEL $IMAGE >&2\n"
                          "docker volume create --label agentenv.sandbox=$ID $TAG >&2\n"
                          "docker create --name $TAG-stranger -v $TAG:/v $IMAGE >&2\n");
    ok("chmod +x python3 && touch agent-env && mkdir bundle");
    /* With --keep-process the engine's socket is not redirected, even for root. */
    exits(123,
          "custody agentenv --keep-process none --agent-env agent-env --receipt r.json bundle");
    assert_json("r.json",
                "any(.release.resources[]; .kind == \"container\" and .state == \"removed\")");
    assert_not_in_docker("container", "agent-$ID");
    assert_in_docker("volume", "$TAG");
    ok("ls -d \"$TMPDIR\"/custody-agentenv-*/sandboxes/*$ID*");

    ok("docker rm $TAG-stranger && custody sweep");
    assert_not_in_docker("volume", "$TAG");
    cr_assert_str_eq(output("ls -A \"$TMPDIR\""), "");
}

E2E(agentenv, an_image_is_unknown_once_the_folder_is_lost)
{
    need_engine();
    write_file("python3", "#!/bin/sh -e\n"
                          "docker create --name $TAG -l $LABEL $IMAGE >&2\n"
                          "docker commit -c \"LABEL agentenv.sandbox=local-${TAG}\" $TAG >image\n"
                          "rm -r \"$3\"\n");
    ok("chmod +x python3 && touch agent-env && mkdir bundle");
    ok("custody agentenv --agent-env agent-env --receipt r.json bundle; docker rmi $(cat image)");
    assert_json("r.json", "any(.release.resources[]; .id == \"%s\" and .state == \"unknown\")",
                output("cut -d: -f2 image"));
    ok("custody forget $(jq -r .run r.json)");
}

E2E(agentenv, doctor_lists_only_what_no_live_run_owns)
{
    need_bundles();
    struct deployment run = deploy_until(STAGE_HOLD);
    setenv("ID", output("echo local-${TAG:2:8}"), 1);
    ok("docker create --name agent-$ID -l $LABEL $IMAGE && docker create --name agent-$TAG $IMAGE "
       "&&"
       "docker volume create --label agentenv.sandbox=$ID $TAG-lost &&"
       "mkdir -p lost/agent-env-$ID-x &&"
       "AGENT_ENV_LOCAL_SANDBOX_DIR=$PWD/lost custody doctor agentenv --json > doctor");
    assert_json("doctor", "any(.checks[]; .name == \"agentenv\" and .status == \"ok\")");
    assert_json("doctor",
                "[.checks[].remedy // empty | select(contains(env.ID) or contains(env.TAG))"
                " | split(\" \")[-1]] == [\"agent-\" + env.ID, env.TAG + \"-lost\", "
                "env.WORK + \"/lost/agent-env-\" + env.ID + \"-x\"]");
    exits(1, "grep -Ff sandboxes doctor");
    assert_in_docker("container", "agent-$ID");
    job_close_input(run.front);
    job_exits(run.front, 0);
}

E2E(agentenv, doctor_says_what_it_could_not_check)
{
    fake_engine_stop(fake_engine("engine", ""));
    unsetenv("REA_AGENT_ENV_COMMAND");
    const char *said = ok("custody doctor agentenv --agent-env missing").out;
    assert_has(said, "cannot find the runner missing");
    assert_has(said, "what is left over is unknown");
    assert_has(exits(125, "custody doctor agent").err, "also has checks for agentenv");
}

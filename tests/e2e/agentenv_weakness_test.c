/* The ways in which a supervisor of agentenv's helper is known to go wrong. */
#include "tests/support/agentenv.h"

#define TOKEN "tok-4f9d2c71e8b3a605d7c1"

/* Writes a helper that keeps the agentenv profile, in which `hello ID` gives the handshake. */
static const char *helper(const char *options, const char *script)
{
    write_file("helper",
               text("hello() { jq -nc --arg id \"$1\" '{base_url: \"http://127.0.0.1:1\", mcp_url: "
                    "\"http://127.0.0.1:1/mcp\", control_token: \"" TOKEN
                    "\", sandbox_id: $id}'; }\n"
                    "d() { docker \"$@\" >&2; }\n%s\n",
                    script));
    return text("exec custody helper --profile agentenv --receipt r.json %s -- bash -e helper",
                options);
}

static void assert_removed(const char *type, const char *name)
{
    assert_json("r.json",
                ".release | .verified and any(.resources[]; .kind == \"%s\" and .name == \"%s\" "
                "and .state == \"removed\")",
                type, output("echo \"%s\"", name));
    assert_not_in_docker(type, name);
}

E2E(agentenv_weakness, a_token_at_the_edge_of_the_tail_is_masked)
{
    without_engine();
    ok("%s", helper("--exec : --tail 20", "echo " TOKEN " end >&2; hello s; cat"));
    assert_json("r.json", ".stderr.tail | contains(\"end\") and (contains(\"a605d7c1\") | not)");
}

E2E(agentenv_weakness, secrets_are_masked_without_a_handshake_and_when_encoded)
{
    without_engine();
    setenv("KEY", "key-93b1c0de55aa7716", 1);
    const char *script = "echo control_token=" TOKEN " >&2; printf $KEY | base64 >&2\n"
                         "echo '{\"error\": \"no\"}'; exit 2";
    const char *said = exits(122, "%s", helper("--redact-env KEY", script)).err;
    assert_has(said, "[redacted]");
    assert_lacks(said, TOKEN);
    assert_lacks(said, output("printf $KEY | base64 | cut -c 1-16"));
}

E2E(agentenv_weakness, a_removal_is_followed_by_a_look)
{
    need_engine();
    const char *script = "d volume create --label agentenv.sandbox=$TAG $TAG\n"
                         "d create -l $LABEL -v $TAG:/v $IMAGE; hello $TAG; cat";
    exits(123, "%s", helper("--exec :", script));
    assert_json("r.json",
                "any(.release.resources[]; .name == env.TAG and .state == \"remaining\")");
}

E2E(agentenv_weakness, a_clean_exit_is_checked)
{
    need_engine();
    ok("%s", helper("--exec :", "d create --name agent-$TAG $IMAGE; hello $TAG; cat"));
    assert_json("r.json", ".exit_code == 0 and .release.by == \"removal\"");
    assert_removed("container", "agent-$TAG");
}

E2E(agentenv_weakness, the_helper_does_not_exit_clean_with_a_sandbox_still_up)
{
    need_bundles();
    /* agentenv hides this failure, and deletes the work folder. */
    ok("mkdir broken && printf '#!/bin/sh\\n[ $1 != rm ] && exec %%s \"$@\"\\n' $(command -v "
       "docker) "
       "> broken/docker && chmod +x broken/docker");
    ok("custody agentenv --receipt r.json --env PATH=\"$PWD/broken:$PATH\" counter "
       "--exec 'echo $CUSTODY_HANDSHAKE_SANDBOX_ID > sandboxes'");
    assert_json("r.json", ".exit_code == 1");
    assert_removed("container", "agent-$(cat sandboxes)");
    assert_nothing_left();
}

E2E(agentenv_weakness, an_exit_of_2_with_no_error_line_proves_nothing)
{
    need_engine();
    exits(123, "%s", helper("", "exit 2"));
}

E2E(agentenv_weakness, networks_volumes_and_unlabelled_containers_go_too)
{
    need_engine();
    const char *script = "d network create $TAG\n"
                         "d run -d --name $TAG-stack --network $TAG -v $TAG:/v $IMAGE\n"
                         "hello $TAG; cat; exit 1";
    ok("%s", helper("--docker --docker-shared --exec 'docker top $TAG-stack'", script));
    assert_removed("container", "$TAG-stack");
    assert_removed("network", "$TAG");
    assert_removed("volume", "$TAG");
}

E2E(agentenv_weakness, a_kill_before_the_handshake_is_verified)
{
    need_engine();
    exits(122, "%s",
          helper("--docker --docker-shared", "d create --name agent-$TAG $IMAGE; kill -KILL $$"));
    assert_removed("container", "agent-$TAG");
}

E2E(agentenv_weakness, a_stray_first_line_ends_it_at_once_and_the_handshake_still_counts)
{
    need_engine();
    const char *script = "d create --name agent-$TAG $IMAGE\n"
                         "trap 'hello $TAG; exit 1' TERM; sleep 600 & printf '\\377\\n'; wait";
    assert_has(exits(122, "%s", helper("", script)).err, "UTF-8");
    assert_removed("container", "agent-$TAG");
}

E2E(agentenv_weakness, a_term_does_not_abort_the_teardown)
{
    need_bundles();
    struct deployment run = deploy_until(STAGE_TEARDOWN);
    process_signal(run.helper, SIGTERM);
    wait_until("grep -q '^ShdPnd:.0*$' /proc/%d/status", run.helper.pid);
    write_file("open", "");
    job_exits(run.front, 0);
    assert_json("r.json", ".exit_code == 0 and all(.release.resources[]; .kind != \"container\")");
    assert_nothing_left();
}

E2E(agentenv_weakness, a_term_during_the_image_build_is_handled)
{
    need_bundles();
    struct deployment run = deploy_until(STAGE_FIRST_BUILD);
    process_signal(run.helper, SIGTERM);
    assert_has(job_exits(run.front, 122).err, "the deploy was cancelled");
    assert_json("r.json", ".exit_code == 2");
    assert_nothing_left();
}

E2E(agentenv_weakness, the_helper_sees_its_supervisor_die_during_the_deploy)
{
    need_bundles();
    struct deployment run = deploy_until(STAGE_DEPLOY);
    /* A stopped front sends no TERM, so the end of stdin is all that the helper has to go by. */
    job_signal(run.front, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", run.front->pid);
    process_signal(run.keeper, SIGKILL);
    process_wait_dead(run.helper);
    job_signal(run.front, SIGCONT);
    job_wait(run.front);
    assert_json("r.json", ".ended_by == \"keeper_lost\" and .exit_code == 2");
    assert_nothing_left();
}

E2E(agentenv_weakness, a_process_that_left_the_group_is_ended)
{
    without_engine();
    ok("%s", helper("--exec :", "setsid -f mark daemon; await daemon; hello s; cat"));
    assert_json("r.json", "any(.release.resources[]; .name == \"mark\" and .state == \"removed\")");
    assert_dead("daemon");
}

E2E(agentenv_weakness, an_odd_id_selects_only_itself)
{
    need_engine();
    const char *script = "d create --name $TAG-odd -l \"agentenv.sandbox=$TAG.*; '\" $IMAGE\n"
                         "d create --name agent-$TAG-other -l agentenv.sandbox=$TAG-other $IMAGE\n"
                         "hello \"$TAG.*; '\"; cat";
    ok("%s", helper("--exec :", script));
    assert_removed("container", "$TAG-odd");
    assert_in_docker("container", "agent-$TAG-other");
}

E2E(agentenv_weakness, the_handshake_has_a_deadline)
{
    need_engine();
    exits(122, "%s",
          helper("--docker --docker-shared --handshake-timeout 100ms", "exec sleep 600"));
    assert_json("r.json", ".handshake.status == \"timeout\" and .release.verified");
}

E2E(agentenv_weakness, a_sandbox_that_the_helper_only_names_is_not_its_own)
{
    need_engine();
    ok("docker create --name agent-$TAG $IMAGE");
    ok("%s", helper("--docker --docker-shared --exec :", "hello $TAG; cat; exit 1"));
    assert_in_docker("container", "agent-$TAG");
    assert_json("r.json", "any(.release.resources[]; .state == \"kept\")");
}

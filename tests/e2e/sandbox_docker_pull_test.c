/* How the docker backend pulls. The engine is real, and the registry is one of the tests' own. */
#include "tests/support/docker_box.h"

static void start_registry(void)
{
    set_deadline(90);
    need_engine();
    require("type dash", "needs dash");
    make_layer_with_only_sh();
    write_file("login", "me:pass?>word~");
    setenv("REGISTRY", job_first_line(start("exec fake-registry login layer.tar")), 1);
    setenv("OWN_IMAGE", output("echo $REGISTRY/$TAG | tr A-Z a-z"), 1);
    setenv("DOCKER_CONFIG", output("pwd"), 1);
    defer(remove_own_image);
}

static void store_login(void)
{
    ok("jq -n '{auths: {(\"https://\" + env.REGISTRY): {auth: $a}}}' --arg a $(base64 login) "
       ">config.json");
}

E2E(sandbox_docker, pulls_with_a_stored_login_and_tells_of_it)
{
    start_registry();
    assert_has(exits(125, BOX "--image $OWN_IMAGE -- sh -c :").err, "cannot pull");
    store_login();
    struct outcome outcome = ok(BOX "--image $OWN_IMAGE -- sh -c 'echo ran'");
    cr_assert_str_eq(outcome.out, "ran\n");
    assert_has(outcome.err, "Pull complete");
    cr_assert_str_empty(ok(BOX "--image $OWN_IMAGE -- sh -c :").err);
    assert_journal_empty();
}

E2E(sandbox_docker, pulls_with_the_login_in_docker_auth_config_before_the_files)
{
    start_registry();
    store_login();
    ok("DOCKER_AUTH_CONFIG='{\"auths\": {}}' " BOX
       "--image $OWN_IMAGE -- sh -c : && docker rmi $OWN_IMAGE");
    setenv("DOCKER_AUTH_CONFIG", read_file("config.json"), 1);
    write_file("config.json", "{\"credsStore\": \"absent\"}");
    ok(BOX "--image $OWN_IMAGE -- sh -c :");
}

E2E(sandbox_docker, pulls_with_a_credential_helper)
{
    start_registry();
    write_file("docker-credential-test",
               "#!/bin/sh\n[ \"$1 $(cat)\" = \"get $REGISTRY\" ] &&\n"
               "jq -R 'split(\":\") | {Username: .[0], Secret: .[1]}' login");
    ok("chmod +x docker-credential-test");
    const char *configs[] = {"{credsStore: \"test\"}",
                             "{credsStore: \"other\", credHelpers: {(env.REGISTRY): \"test\"}}"};
    for (size_t i = 0; i < 2; i++) {
        ok("jq -n '%s' >config.json", configs[i]);
        ok("PATH=$PWD:$PATH " BOX "--image $OWN_IMAGE -- sh -c : && docker rmi $OWN_IMAGE");
    }
}

E2E(sandbox_docker, a_pull_can_be_interrupted)
{
    start_registry();
    store_login();
    ok("touch stall");
    struct job *job = start("exec " BOX "--image $OWN_IMAGE --grace 10m -- sh -c :");
    wait_until("test -e stalled");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    assert_no_container();
    assert_journal_empty();
}

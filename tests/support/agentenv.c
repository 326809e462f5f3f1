#include "tests/support/agentenv.h"

#include <unistd.h>

#define PYTHON_IMAGE "custody-test:python-1"

/* Matches whatever is named after the test or after one of its sandboxes. */
#define OURS "grep -F -e $TAG -f sandboxes"

static void expect_no_network(void)
{
    const char *attempts = sh("cat \"$BEYOND_LOOPBACK\"").out;
    cr_expect(!*attempts, "agentenv tried to reach beyond loopback: %s", attempts);
}

void need_agentenv(void)
{
    if (access(built_path("tools/agentenv/installed"), F_OK) < 0)
        skip("needs agentenv-framework, which needs Python 3.11.4 or newer");
    set_deadline(300);
    const char *here = output("pwd");
    setenv("WORK", here, 1);
    setenv("REA_AGENT_ENV_COMMAND", built_path("tools/agentenv/bin/agent-env"), 1);
    setenv("XDG_STATE_HOME", text("%s/state", here), 1);
    setenv("AGENT_ENV_DOCUMENT_STORE", "local", 1);
    setenv("AGENT_ENV_OBJECT_STORE", "local", 1);
    setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True", 1);
    setenv("PYTHONPATH", built_path("agentenv"), 1);
    setenv("BEYOND_LOOPBACK", text("%s/beyond-loopback", here), 1);
    /* A proxy on loopback would be a way out that the guard cannot see. */
    setenv("no_proxy", "*", 1);
    defer(expect_no_network);
}

/* What a failed test leaves of its sandboxes, and the images, which custody keeps as a cache. */
static void remove_what_agentenv_made(void)
{
    sh("for id in $(cat \"$WORK/sandboxes\"; ls \"$TMPDIR\"/*/names | grep -o 'local-.\\{8\\}'); do"
       "  rm -rf /tmp/*-\"$id\"; done\n"
       "docker ps -aq --filter \"label=$LABEL\" | xargs -r docker rm -f -v\n"
       "docker images -aq --filter \"label=$LABEL\" | xargs -r docker rmi -f");
}

static void need_buildx(void)
{
    setenv("DOCKER_HOST", output("docker context inspect -f '{{.Endpoints.docker.Host}}'"), 1);
    unsetenv("DOCKER_CONTEXT");
    ok("cp -R '%s' docker-config", built_path("tools/docker-config"));
    setenv("DOCKER_CONFIG", output("realpath docker-config"), 1);
    require("docker buildx version", "agentenv needs docker buildx");
    /* agentenv only asks for it. The classic builder's steps are containers, which can be seen. */
    setenv("DOCKER_BUILDKIT", "0", 1);
}

static void make_python_image(void)
{
    ok("exec 9< '%s' && flock 9 && docker image inspect " PYTHON_IMAGE " && exit;"
       "'%s' -B '%s' | docker import -c 'ENV PYTHONPATH=/packages' - " PYTHON_IMAGE,
       built_path("tools/agentenv/installed"), built_path("tools/agentenv/bin/python"),
       built_path("agentenv/base_image.py"));
}

static void make_busy_bundle(bool with_environment)
{
    ok("cp -R counter busy && mkdir -p busy/artifacts/job && touch busy/artifacts/job/input");
    write_file("busy/artifacts/job/artifact.toml", "type = \"file_artifact_universe\"\n");
    write_file("busy/artifacts/job/Dockerfile",
               text("FROM %s\nLABEL %s\n", getenv("VOLUME_IMAGE"), getenv("LABEL")));
    setenv("MAIN_IMAGE", output("echo localhost/custody-test:${TAG#ct}"), 1);
    if (!with_environment)
        ok("printf 'FROM %%s\\nLABEL %%s dev.agentenv.sources=here\\n' $IMAGE $LABEL |"
           "docker build -t $MAIN_IMAGE -");
    /* Each layer of an image with Python in it takes some engines seconds to copy. */
    const char *first = with_environment
                            ? "."
                            : "[{id: \"main\", type: \"deploy_sandbox\", sandbox_name: \"main\", "
                              "sandbox_mode: \"container\", image: env.MAIN_IMAGE, port: 80}]";
    ok("jq --arg tag $TAG '%s + [\n"
       "  {id: \"box\", type: \"deploy_sandbox\", sandbox_name: \"box\", sandbox_mode: \"vm\"},\n"
       "  {id: \"daemon\", type: \"verify_sandbox\", sandbox_name: \"box\", base_dir: \"/app\",\n"
       "   criteria: [{type: \"bash_cmd_succeeds\", criterion: \"c\",\n"
       "               bash_cmd: \"setsid -f mark $WORK/daemon >&- 2>&-\"}]},\n"
       "  {id: \"job\", type: \"run_docker_container\", sandbox_name: \"box\", network: $tag,\n"
       "   docker_context_artifact_id: \"job\", container_name: $tag,\n"
       "   volumes: [$tag + \":/named\"]},\n"
       "  {id: \"last\", type: \"verify_sandbox\", sandbox_name: \"box\", base_dir: \"/app\",\n"
       "   criteria: [{type: \"bash_cmd_succeeds\", criterion: \"c\",\n"
       "               bash_cmd: \"sh $WORK/last-step\"}]}\n"
       "]' counter/tasks/smoke.json > busy/tasks/smoke.json && touch last-step",
       first);
}

void need_bundles(void)
{
    need_engine();
    need_agentenv();
    need_buildx();
    make_python_image();
    defer(remove_what_agentenv_made);
    ok("cp -R '%s' counter && touch sandboxes && sed -i -e \"s/^FROM .*/FROM " PYTHON_IMAGE "/\" "
       "-e \"s/^RUN pip .*/LABEL $LABEL/\" counter/envs/counter/Dockerfile",
       built_path("examples/counter"));
}

static void set_gate(enum stage stage)
{
    static const char gate[] = "mark \"$WORK/gate\" await \"$WORK/open\"";
    ok("mkdir gated");
    if (stage == STAGE_FIRST_BUILD)
        ok("cp busy/artifacts/job/Dockerfile busy/envs/counter/");
    if (stage <= STAGE_BUILD)
        ok("echo 'RUN sleep 654' >> busy/%s/Dockerfile",
           stage == STAGE_BUILD ? "artifacts/job" : "envs/counter");
    if (stage == STAGE_DEPLOY)
        write_file("last-step", gate);
    if (stage == STAGE_TEARDOWN) {
        write_file("gated/docker", text("#!/bin/sh\n[ \"$1\" != rm ] || %s\nexec '%s' \"$@\"\n",
                                        gate, output("command -v docker")));
        ok("chmod +x gated/docker");
    }
}

/* Fails as soon as the run has ended, with what it said. */
static void wait_while_running(struct job *front, const char *condition)
{
    wait_until("%s || ! grep -q '^State:.[^Z]' /proc/%d/status", condition, front->pid);
    cr_assert(job_is_running(front), "the run ended early: %s", read_file(front->err_path));
}

static void reach(struct job *front, enum stage stage)
{
    /* A build's folder is much cheaper to ask about than the engine. */
    if (stage == STAGE_FIRST_BUILD)
        wait_while_running(front, "compgen -G \"$TMPDIR/*/agent-env-build-*\"");
    if (stage == STAGE_BUILD)
        wait_while_running(front, "compgen -G \"/tmp/docker-context-$TAG-*\"");
    if (stage <= STAGE_BUILD)
        wait_while_running(front, "docker ps --no-trunc --filter label=$LABEL | grep 'sleep 654'");
    if (stage >= STAGE_HOLD)
        wait_while_running(front, text("grep sandbox_id '%s'", front->out_path));
    if (stage == STAGE_TEARDOWN)
        job_close_input(front);
    if (stage == STAGE_DEPLOY || stage == STAGE_TEARDOWN)
        wait_while_running(front, "test -e gate");
}

static void assert_it_is_there(enum stage stage)
{
    ok("ls \"$TMPDIR\"/custody-agentenv-*/sandboxes | cut -c 11-24 > sandboxes");
    if (stage == STAGE_FIRST_BUILD) {
        ok("ls -d \"$TMPDIR\"/custody-tmp-*/agent-env-build-*");
        return;
    }
    cr_assert_str_eq(output("wc -l < sandboxes"), "2");
    ok("docker ps --format '{{.Names}}' | grep ^agent- | " OURS);
    if (stage != STAGE_TEARDOWN)
        wait_alive("daemon");
    if (stage == STAGE_BUILD)
        ok("ls /tmp | " OURS);
    else
        ok("for type in container network volume image; do docker $type ls | " OURS
           " || exit; done");
}

struct deployment deploy_until(enum stage stage)
{
    make_busy_bundle(stage == STAGE_FIRST_BUILD || stage == STAGE_HOLD);
    set_gate(stage);
    struct job *front =
        start("exec custody agentenv --receipt r.json --env PATH=\"$PWD/gated:$PATH\" busy");
    reach(front, stage);
    assert_it_is_there(stage);
    ok("docker ps -q --filter label=$LABEL | xargs docker inspect "
       "-f '{{range .Mounts}}{{println .Name}}{{end}}' | sed /^$/d > volumes");
    const char *leader =
        output("sed -n 's/.*\"leader\":\"\\([0-9]*\\)\".*/\\1/p' \"$CUSTODY_STATE_DIR\"/*.run");
    pid_t helper = (pid_t)strtol(leader, NULL, 10);
    return (struct deployment){front, process_parent(helper), process_open(helper)};
}

void assert_nothing_left(void)
{
    ok("{ docker ps -a --format '{{.Names}} {{.Labels}}' && docker network ls && docker volume ls "
       "&&"
       "  docker images -a --filter label=agentenv.sandbox --format '{{.Repository}}' && ls /tmp;"
       "} > everything");
    const char *left = sh("touch volumes; " OURS " -f volumes everything; ls -A \"$TMPDIR\"").out;
    cr_assert(!*left, "these are left:\n%s", left);
    static const char *const marks[] = {"daemon", "gate"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (access(marks[i], F_OK) == 0)
            assert_dead(marks[i]);
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

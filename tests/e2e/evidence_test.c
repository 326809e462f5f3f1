/* What a receipt and a message say about a leak. */
#include "tests/support/docker.h"
#include "tests/support/modes.h"

E2E(evidence, a_process_has_its_command_line_directory_age_and_port)
{
    setenv("KEY", "hunter2-hunter2", 1);
    write_file("server.py", "import os, socket, time\n"
                            "server = socket.create_server(('127.0.0.1', 0))\n"
                            "os.mkdir('site')\n"
                            "os.chdir('site')\n"
                            "time.sleep(0.1)\n"
                            "with open('../port', 'w') as port:\n"
                            "    print(server.getsockname()[1], file=port)\n"
                            "time.sleep(600)\n");
    struct outcome run = ok("custody run --receipt r.json --redact-env KEY -- sh -c "
                            "'python3 server.py $KEY & until test -s port; do sleep 0.02; done'");
    const char *port = output("cat port");
    assert_json("r.json",
                ".release.resources[0] | .argv[1:] == [\"server.py\", \"[redacted]\"] and "
                "(.cwd | endswith(\"/site\")) and .age_ms >= 100 and .ports == [%s]",
                port);
    assert_has(run.err, "python3 server.py [redacted] (pid ");
    assert_has(run.err, text(", port %s)", port));
    assert_lacks(read_file("r.json"), "hunter2");
}

E2E(evidence, only_the_first_leaks_are_named)
{
    struct outcome run = ok("custody run -- sh -c 'for i in 1 2 3 4; do sleep 60$i & done' 2>&1 | "
                            "sed 's/60. (pid [0-9]*)/N/g'");
    cr_assert_str_eq(run.out, "custody: removed 4 processes that the run left behind: "
                              "sleep N, sleep N, sleep N, ...\n");
}

E2E(evidence, a_sweep_names_what_it_removes)
{
    need_mode("cgroup");
    struct job *job = start("exec custody run --receipt r.json -- mark a sleep 600");
    pid_t pid = wait_alive("a");
    wait_until("grep -q '^sleep' /proc/%d/cmdline", pid);
    orphan_run(job, "a");
    assert_has(output("custody sweep"), text("removed 1 process: sleep (pid %d)", pid));
    assert_dead("a");
    assert_json("r.json", ".release.resources[0].age_ms >= 0");
}

E2E(evidence, a_container_has_its_image_and_state)
{
    need_engine();
    struct outcome run = ok("custody run --receipt r.json --docker-label $LABEL -- sh -ec '"
                            "docker run -d --name up-$TAG --label $LABEL $IMAGE; "
                            "docker create --name new-$TAG --label $LABEL $IMAGE'");
    assert_json("r.json", "[.release.resources[] | select(.image == env.IMAGE) | .container_state]"
                          " | sort == [\"created\", \"running\"]");
    assert_has(run.err, text("up-%s (%s, running)", getenv("TAG"), getenv("IMAGE")));
}

E2E(evidence, a_trial_takes_the_options_that_end_a_run)
{
    write_file("trials.jsonl",
               "{\"id\": \"a\", \"command\": \"trap 'touch asked; exit' USR2; sleep 600 & wait\", "
               "\"timeout\": 1, \"linger\": 0, \"stop_signal\": \"USR2\", "
               "\"pass_signal\": [\"HUP\"], \"keep_process\": [\"no-such-daemon\"]}\n");
    exits(1, "custody batch --out results trials.jsonl");
    ok("test -e asked");
}

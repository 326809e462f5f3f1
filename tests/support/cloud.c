#include "tests/support/cloud.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ASK "curl -fsS --noproxy '*' --insecure $FAKE"

void forget_clouds(void)
{
    char *names = strdup(output("compgen -e | grep -iE '^(daytona|vercel|modal|tool_gateway|hermes|"
                                "terminal)_|_proxy$' || :"));
    char *rest = names;
    for (const char *name; (name = strtok_r(rest, "\n", &rest));)
        unsetenv(name);
    free(names);
    setenv("HOME", output("mkdir -p home && realpath home"), 1);
}

const char *fake_cloud(const char *name, const char *options)
{
    require("bwrap --unshare-pid --unshare-net --dev-bind / / --proc /proc true",
            "the fake services need bubblewrap, and the right to make namespaces");
    set_deadline(120);
    forget_clouds();
    const char *url =
        job_first_line(start("exec /usr/bin/python3 -B %s $(mktemp -d $PWD/fake.XXXXXX) %s",
                             built_path(text("cloud/fake_%s.py", name)), options));
    setenv("FAKE", url, 1);
    return url;
}

void fake_faults(const char *format, ...)
{
    char rules[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rules, sizeof rules, format, arguments);
    va_end(arguments);
    write_file("faults.jq", rules);
    ok("jq -nf faults.jq | " ASK "/_faults --data-binary @-");
}

const char *fake_state(const char *filter)
{
    write_file("filter.jq", filter);
    return output(ASK "/_state | jq -rcf filter.jq");
}

const char *fake_requests(const char *filter)
{
    write_file("filter.jq", filter);
    return output(ASK "/_requests | jq -rcf filter.jq");
}

void fake_await(const char *filter)
{
    write_file("filter.jq", text("{state: .[0], requests: .[1]} | %s", filter));
    wait_until(ASK "/_state $FAKE/_requests | jq -esf filter.jq");
}

void conforms(const char *arguments, const char *skipped)
{
    set_deadline(900);
    ok("%s %s | tee said", built_path("examples/conformance.sh"), arguments);
    cr_assert_str_eq(output("sed -n 's/^skip \\([a-z_]*\\):.*/\\1/p' said | xargs"), skipped);
    assert_has(read_file("said"), "ok   both_killed\n");
}

const char *need_sdk(const char *name)
{
    const char *folder = built_path(text("tools/sdk-%s", name));
    require(text("test -s %s/installed", folder), text("needs the SDK of %s", name));
    return text("%s/bin/python", folder);
}

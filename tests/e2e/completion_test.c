/* Tab, pressed in the real shells. */
#include "tests/support/harness.h"

#define BASH_COMPLETION "/usr/share/bash-completion/bash_completion"

/* What is typed after "custody ", and what Tab adds. */
struct press {
    const char *typed;
    const char *added;
};

static const struct press own_words[] = {
    {"sw", "eep"},
    {"--vers", "ion"},
    {"help doc", "tor"},
    {"run --rece", "ipt"},
    {"run --timeout 1m --quiet --fail-o", "n-leak"},
    {"run --env A=b:c --fail-o", "n-leak"},
    {"run --drop-caps --fail-o", "n-leak"},
    {"helper --skip-n", "oise"},
    {"run --skip-n", ""},
    {"run --contain subr", "eaper"},
    {"run --contain=subr", "eaper"},
    {"run --owner par", "ent"},
    {"run --stop-signal QU", "IT"},
    {"run --receipt zeb", "ra.json"},
    {"run --receipt=zeb", "ra.json"},
    {"run --timeout zeb", ""},
    {"run --cwd yak", "-folder/"},
    {"agentenv yak", "-folder/"},
    {"agentenv yak-folder --agent-e", "nv"},
    {"doctor agent", "env"},
    {"completion zs", "h"},
    {"completion zsh fis", ""},
    {"ps zeb", ""},
    {"run -- leave-zomb", "ie"},
    {"run --timeout 1m leave-zomb", "ie"},
    {"helper --require url -- cat zeb", "ra.json"},
    {"run -- mark --fail-o", ""},
    {"run mark --fail-o", ""},
    {0},
};

/* The command after -- gets its own completion. */
static const struct press handed_on[] = {
    {"run --quiet -- custody sweep --dry", "-run"},
    {"run --env A=b custody run --contain subr", "eaper"},
    {0},
};

static void assert_presses(const char *shell, const char *setup, const struct press *presses)
{
    const char *lines = "";
    const char *expected = "";
    for (; presses->typed; presses++) {
        lines = text("%s 'custody %s'", lines, presses->typed);
        expected = text("%scustody %s%s\n", expected, presses->typed, presses->added);
    }
    write_file("expected", expected);
    /* zsh and fish put = after an option that takes a value. */
    ok("press-tab %s '%s' %s | sed 's/=$//' | diff expected -", shell, setup, lines);
}

static void assert_completes(const char *shell, const char *setup)
{
    ok("mkdir -p yak-folder && touch zebra.json yak-file");
    assert_presses(shell, setup, own_words);

    struct job *job = start("exec custody run -- sh -c 'echo $CUSTODY_RUN; exec cat'");
    const char *run = job_first_line(job);
    const struct press run_ids[] = {
        {"stop ", run},
        {"sweep --force ", run},
        {text("forget %.3s", run), run + 3},
        {text("sweep other %.3s", run), run + 3},
        {text("stop other %.3s", run), ""},
        {0},
    };
    assert_presses(shell, setup, run_ids);
    job_close_input(job);
    job_exits(job, 0);
}

E2E(completion, bash_by_itself)
{
    assert_completes("bash", "source <(custody completion bash)");
}

E2E(completion, bash_with_bash_completion)
{
    require("test -e " BASH_COMPLETION, "bash-completion is not installed");
    const char *setup = "source " BASH_COMPLETION "; source <(custody completion bash)";
    assert_completes("bash", setup);
    assert_presses("bash", setup, handed_on);
}

E2E(completion, zsh)
{
    require("command -v zsh", "zsh is not installed");
    ok("mkdir functions && custody completion zsh >functions/_custody");
    assert_completes("zsh", "fpath=($PWD/functions $fpath); autoload compinit; compinit -u");
    assert_presses("zsh", "autoload compinit; compinit -uD; source functions/_custody", handed_on);
}

E2E(completion, fish)
{
    require("command -v fish", "fish is not installed");
    assert_completes("fish", "custody completion fish | source");
    assert_presses("fish", "custody completion fish | source", handed_on);
}

E2E(completion, bad_usage_and_a_full_disk)
{
    assert_has(exits(125, "custody completion").err, "bash|zsh|fish");
    assert_has(exits(125, "custody completion tcsh").err, "tcsh");
    assert_has(exits(125, "custody completion bash >/dev/full").err, "No space left");
}

/* docs/examples/conformance.sh. It waits for each pod in turn, so its cases are shared out. */
#include "tests/kubernetes/cluster.h"

enum {
    SHARES = 6
};

/* The cases before `doctor` have one pod between them, so they stay together, in share 0. */
static void share_conforms(int share)
{
    use_cluster();
    set_deadline(600);
    const char *suite = built_path("examples/conformance.sh");
    const char *cases =
        output("{ %s || :; } 2>&1 | sed 's/.*cases://' | xargs -n 1 | "
               "awk '/^doctor$/ { own = 1 } (own ? 1 + NR %% %d : 0) == %d' | xargs",
               suite, SHARES - 1, share);
    cr_assert_str_not_empty(cases);
    ok("%s $(printf -- '--case %%s ' %s) kubernetes --image $IMAGE | tee said", suite, cases);
    ok("! grep '^skip' said | grep -vE '^skip (persist|reuse|lost):'");
    assert_no_pods();
}

E2E(kubernetes_conformance, share_0)
{
    share_conforms(0);
}

E2E(kubernetes_conformance, share_1)
{
    share_conforms(1);
}

E2E(kubernetes_conformance, share_2)
{
    share_conforms(2);
}

E2E(kubernetes_conformance, share_3)
{
    share_conforms(3);
}

E2E(kubernetes_conformance, share_4)
{
    share_conforms(4);
}

E2E(kubernetes_conformance, share_5)
{
    share_conforms(5);
}

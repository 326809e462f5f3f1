/* A pod that is held from Python, from Node and by the Inspect provider. */
#include "tests/kubernetes/cluster.h"

static void passes(const char *line)
{
    use_cluster();
    set_deadline(300);
    setenv("SOURCE", output("cat %s", built_path("source")), 1);
    setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
    ok("%s", line);
    assert_no_pods();
    assert_journal_empty();
}

E2E(kubernetes_library, python)
{
    passes("PYTHONPATH=$SOURCE/bridge/python python3 $SOURCE/tests/kubernetes/from_python.py");
}

E2E(kubernetes_library, node)
{
    passes("node $SOURCE/tests/kubernetes/from_node.mjs");
}

E2E(kubernetes_library, inspect)
{
    passes(text("XDG_DATA_HOME=$PWD XDG_CACHE_HOME=$PWD PYTHONPATH=%s:$SOURCE/tests/inspect "
                "%s $SOURCE/tests/kubernetes/from_inspect.py",
                built_path("../inspect-site"), built_path("tools/inspect/bin/python")));
}

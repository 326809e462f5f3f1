#include "supervisor/cli/checks.h"

#include "helper/tree.h"

void check_containment(struct checks *checks)
{
    struct error error;
    if (process_check_proc(&error) < 0 || tree_become_subreaper(&error) < 0)
        checks_add(checks, "subreaper", CHECK_PROBLEM, NULL, "%s", error.text);
    else
        checks_add(checks, "subreaper", CHECK_OK, NULL, "works; needs no capability");
}

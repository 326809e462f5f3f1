#include "helper/process/containment.h"

#include <stddef.h>

const char *const containment_names[] = {"auto", "cgroup", "subreaper", "pidns", NULL};

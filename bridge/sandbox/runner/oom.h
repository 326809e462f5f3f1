/* The kernel's count of the processes that it has killed for lack of memory. */
#pragma once

#include <stdint.h>

/* The count for this process's memory cgroup, or -1 if that cannot be read. */
int64_t oom_count(void);

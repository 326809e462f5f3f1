/* The one `.timeout` of unit tests. Criterion forgets, and leaks, a running test's deadline when a
 * later test has an earlier one, so no test may have another. */
#pragma once

#define DEADLINE_SECONDS 120

/* For tests of custody batch, which put its results in the folder `o`. */
#pragma once

#include "tests/support/harness.h"

#define BATCH "custody batch --out o "
#define RESULTS "o/results.jsonl"

/* The jq filter gives true for the array of the results. */
void assert_results(const char *filter_format, ...) FORMAT(1);

/* The log of that stream of the result at `index`. */
const char *batch_log(int index, const char *stream);

/* No run is in the journal, and none has left its TMPDIR. */
void assert_batch_left_nothing(void);

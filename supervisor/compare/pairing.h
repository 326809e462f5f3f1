/* Decides which trial of OLD goes with which of NEW. */
#pragma once

#include "supervisor/compare/comparison.h"

/* Sets `pairs`, with only their tallies, and `matched` and `ambiguous`. */
void comparison_pair(struct comparison *comparison);

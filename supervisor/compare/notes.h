/* Finds what makes a comparison hard to trust. */
#pragma once

#include "supervisor/compare/comparison.h"

void comparison_take_notes(struct comparison *comparison);

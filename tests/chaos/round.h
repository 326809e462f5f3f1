#pragma once

#include "tests/chaos/plan.h"

/* How far the run had come when it was ended. */
enum round_result {
    ROUND_BEFORE_ESCAPE = 10,
    ROUND_AFTER_ESCAPE,
    ROUND_UNVERIFIED, /* rightly: both were killed, and the run had only a subreaper */
    ROUND_FAILED,
    ROUND_RESULT_END,
};

/* Plays a round, and explains a failure on stderr. It needs a process of its own. */
enum round_result round_play(const struct plan *plan, const struct means *means);

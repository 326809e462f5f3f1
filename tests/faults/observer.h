#pragma once

#include "tests/faults/scene.h"
#include "tests/faults/tracer.h"

enum result {
    RESULT_FAILED,
    RESULT_NOT_REACHED, /* this time, custody made fewer such calls */
    RESULT_NEVER_STARTED,
    RESULT_RELEASED,
    RESULT_SWEPT, /* custody said that it was unverified, or died, and a sweep went on from there */
    RESULT_COUNT,
};

/* Plays one case, and reports a failure under `name`. The caller must be a subreaper. */
enum result observe_case(const struct scene *scene, const char *program, struct tracer *tracer,
                         const char *name);

/* The C library's mathematics. Linking with libm would slow the start of every run, so it is
 * opened when a comparison needs it. */
#pragma once

#include "helper/base/error.h"

struct libm {
    double (*exp)(double);
    double (*lgamma)(double);
    double (*log)(double);
    double (*log1p)(double);
    double (*sqrt)(double);
};

extern struct libm libm;

int libm_load(struct error *error);

/* Student's t and the hypergeometric distribution. Call libm_load() first. */
#pragma once

#include <stddef.h>

/* The chance of a value further from 0 than `t`, on either side. */
double student_p_value(double t, double degrees);

/* The positive t whose p-value is `alpha`, which is at most 0.05. `degrees` is at least 1. */
double student_critical_value(double alpha, double degrees);

/* Fisher's exact test: the chance that the new runs get at least so many of all the failures, if
 * old and new are alike. */
double fisher_p_value(size_t old_failures, size_t old_runs, size_t new_failures, size_t new_runs);

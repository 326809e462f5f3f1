#include "supervisor/compare/distributions.h"

#include <math.h>

#include "supervisor/compare/libm.h"

#define MOST_TERMS 1000
#define MOST_STEPS 50

static double log_beta(double a, double b)
{
    return libm.lgamma(a) + libm.lgamma(b) - libm.lgamma(a + b);
}

/* The continued fraction of the incomplete beta function, 1 + d1 / (1 + d2 / (1 + ...)), by
 * Lentz's method. It converges quickly for x below (a + 1) / (a + b + 2). */
static double beta_fraction(double a, double b, double x)
{
    double value = 1;
    double numerators = 1;
    double denominators = 0;
    for (int term = 1; term <= MOST_TERMS; term++) {
        int m = term / 2;
        double d =
            (term % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + term - 1) * (a + term));
        numerators = 1 + d / numerators;
        denominators = 1 / (1 + d * denominators);
        value *= numerators * denominators;
        if (fabs(numerators * denominators - 1) < 1e-14)
            break;
    }
    return value;
}

/* The logarithm of t times the density at t. */
static double log_weighted_density(double t, double degrees)
{
    return -degrees / 2 * libm.log1p(t * t / degrees) - libm.log1p(degrees / (t * t)) / 2 -
           log_beta(degrees / 2, 0.5);
}

/* In logarithms, so that the far tail does not round to 0. */
static double log_p_value(double t, double degrees)
{
    double a = degrees / 2;
    double x = degrees / (degrees + t * t);
    double front = log_weighted_density(t, degrees);
    if (x < (a + 1) / (a + 2.5))
        return front - libm.log(a * beta_fraction(a, 0.5, x));
    return libm.log1p(-libm.exp(front) / (0.5 * beta_fraction(0.5, a, 1 - x)));
}

double student_p_value(double t, double degrees)
{
    return t * t > 0 ? libm.exp(log_p_value(t, degrees)) : 1;
}

/* Newton's method. The curve of log p against log t is concave, so it converges from anywhere. */
double student_critical_value(double alpha, double degrees)
{
    double t = 4;
    for (int i = 0; i < MOST_STEPS; i++) {
        double log_p = log_p_value(t, degrees);
        double slope = -2 * libm.exp(log_weighted_density(t, degrees) - log_p);
        double step = (libm.log(alpha) - log_p) / slope;
        t *= libm.exp(step);
        if (fabs(step) < 1e-8)
            break;
    }
    return t;
}

static double log_choose(size_t n, size_t k)
{
    return libm.lgamma((double)n + 1) - libm.lgamma((double)k + 1) -
           libm.lgamma((double)(n - k) + 1);
}

double fisher_p_value(size_t old_failures, size_t old_runs, size_t new_failures, size_t new_runs)
{
    double log_all = log_choose(old_runs + new_runs, old_failures + new_failures);
    double sum = 0;
    for (size_t moved = 0; moved <= old_failures && new_failures + moved <= new_runs; moved++)
        sum += libm.exp(log_choose(old_runs, old_failures - moved) +
                        log_choose(new_runs, new_failures + moved) - log_all);
    return sum;
}

/* Welch's t interval on the logarithms of the values, in Yuen's form where some are left out. */
#include "supervisor/compare/change.h"

#include <math.h>

#include "supervisor/compare/distributions.h"
#include "supervisor/compare/libm.h"
#include "supervisor/report/summary.h"

struct mean {
    double value;
    double variance; /* of the mean itself */
    double degrees;
};

/* Of the first `kept` of the sorted values. In the variance the others count as the last of those,
 * which allows for their absence. Equal values give exactly that value, and no variance. */
static struct mean trimmed_mean(struct values sorted, size_t kept)
{
    double highest = sorted.items[kept - 1];
    double sum = 0;
    for (size_t i = 0; i < kept; i++)
        sum += sorted.items[i] - highest;
    double squares = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        double deviation = (i < kept ? sorted.items[i] - highest : 0) - sum / (double)sorted.count;
        squares += deviation * deviation;
    }
    return (struct mean){.value = highest + sum / (double)kept,
                         .variance = kept > 1 ? squares / (double)kept / (double)(kept - 1) : 0,
                         .degrees = (double)(kept - 1)};
}

/* Both sides lose the same share, or the one that lost more would seem lower. */
static size_t count_kept(size_t count, size_t fewest, const struct method *method)
{
    size_t trimmed = method->trims_highest ? (fewest + 5) / 10 : 0;
    return count - (count * trimmed + fewest / 2) / fewest;
}

/* Welch's estimate trusts a small side too much when its values happen to lie close together, so
 * it is held to what two sides of that size would have. */
static double degrees_of_freedom(const struct mean *old, const struct mean *new)
{
    double share = old->variance / (old->variance + new->variance);
    double welch = 1 / (share * share / old->degrees + (1 - share) * (1 - share) / new->degrees);
    double most = 2 * (old->degrees < new->degrees ? old->degrees : new->degrees);
    return welch < most ? welch : most;
}

static void set_interval(struct change *change, const struct mean means[2], double alpha)
{
    double error = libm.sqrt(means[0].variance + means[1].variance);
    double margin = 0;
    change->p_value = change->estimate == 0;
    if (error > 0) {
        double degrees = degrees_of_freedom(&means[0], &means[1]);
        margin = error * student_critical_value(alpha, degrees);
        change->p_value = student_p_value(change->estimate / error, degrees);
    }
    change->low = change->estimate - margin;
    change->high = change->estimate + margin;
}

/* A figure that moves in steps may repeat exactly, and still be a step off. */
static void allow_for_resolution(struct change *change, double resolution)
{
    double margin = change->is_ratio ? resolution / change->typical[0] : resolution;
    if (change->low > change->estimate - margin)
        change->low = change->is_ratio && margin > change->estimate ? 0 : change->estimate - margin;
    if (change->high < change->estimate + margin)
        change->high = change->estimate + margin;
}

/* The sums are taken on a scale where no square can overflow or vanish: as logarithms for a ratio,
 * and otherwise in units of the largest value. */
struct scale {
    bool is_logarithmic;
    double unit;
};

static struct scale choose_scale(const struct values sorted[2])
{
    struct scale scale = {.is_logarithmic = true};
    for (size_t side = 0; side < 2; side++) {
        double least = sorted[side].items[0];
        double greatest = sorted[side].items[sorted[side].count - 1];
        double size = -least > greatest ? -least : greatest;
        scale.is_logarithmic &= least > 0;
        scale.unit = size > scale.unit ? size : scale.unit;
    }
    scale.unit = scale.unit > 0 ? scale.unit : 1;
    return scale;
}

static double to_scale(struct scale scale, double value)
{
    return scale.is_logarithmic ? libm.log(value) : value / scale.unit;
}

static double from_scale(struct scale scale, double value)
{
    return scale.is_logarithmic ? libm.exp(value) : value * scale.unit;
}

static enum verdict judge(const struct change *change)
{
    double unchanged = change->is_ratio ? 1 : 0;
    if (change->low > unchanged)
        return VERDICT_HIGHER;
    return change->high < unchanged ? VERDICT_LOWER : VERDICT_UNCLEAR;
}

struct change change_estimate(struct values old, struct values new, const struct method *method)
{
    struct change change = {.counts = {old.count, new.count},
                            .typical = {NAN, NAN},
                            .estimate = NAN,
                            .low = NAN,
                            .high = NAN,
                            .p_value = NAN};
    size_t fewest = old.count < new.count ? old.count : new.count;
    if (fewest == 0)
        return change;
    const struct values sides[2] = {old, new};
    sort_values(old.items, old.count);
    sort_values(new.items, new.count);
    struct scale scale = choose_scale(sides);
    struct mean means[2];
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].count; i++)
            sides[side].items[i] = to_scale(scale, sides[side].items[i]);
        means[side] = trimmed_mean(sides[side], count_kept(sides[side].count, fewest, method));
        change.typical[side] = from_scale(scale, means[side].value);
    }
    change.is_ratio = scale.is_logarithmic;
    change.estimate = means[1].value - means[0].value;
    if (fewest >= LEAST_REPEATS)
        set_interval(&change, means, method->alpha);
    change.estimate = from_scale(scale, change.estimate);
    change.low = from_scale(scale, change.low);
    change.high = from_scale(scale, change.high);
    allow_for_resolution(&change, method->resolution);
    change.verdict = fewest >= LEAST_REPEATS ? judge(&change) : VERDICT_TOO_FEW;
    return change;
}

#include "supervisor/report/scale.h"

#include "helper/base/memory.h"
#include "supervisor/report/figures.h"
#include "supervisor/report/summary.h"

#define WIDEST_LINEAR 30 /* the highest value over the lowest */
#define MOST_STEPS 6

/* A metric may be any number. Those beyond these are drawn at the edge, so nothing overflows. */
#define SMALLEST 1e-60
#define LARGEST 1e60

static double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

/* The natural logarithm, to a part in 100,000. It spares every run the loading of libm. */
static double logarithm(double value)
{
    int halvings = 0;
    value = clamp(value, SMALLEST * SMALLEST, LARGEST * LARGEST);
    for (; value > 1.5; halvings++)
        value /= 2;
    for (; value < 0.75; halvings--)
        value *= 2;
    double x = (value - 1) / (value + 1);
    return halvings * 0.6931471805599453 + 2 * x * (1 + x * x * (1.0 / 3 + x * x / 5));
}

void extent_add(struct extent *extent, double value)
{
    if (!is_measured(value))
        return;
    value = clamp(value, -LARGEST, LARGEST);
    extent->least = value < extent->least ? value : extent->least;
    extent->most = value > extent->most ? value : extent->most;
    if (value >= SMALLEST && (extent->least_positive == 0 || value < extent->least_positive))
        extent->least_positive = value;
}

static struct scale log_scale(double base, double least, double most)
{
    struct scale scale = {.low = 1, .step = base, .ticks = 1, .is_log = true};
    while (scale.low > least)
        scale.low /= base;
    while (scale.low * base <= least)
        scale.low *= base;
    while (logarithm(most / scale.low) > MOST_STEPS * logarithm(scale.step))
        scale.step *= base;
    for (scale.high = scale.low; scale.high < most; scale.ticks++)
        scale.high *= scale.step;
    return scale;
}

static struct scale linear_scale(size_t figure, double least, double most)
{
    static const double decimal[] = {2, 2.5, 2};
    double width = most - least >= SMALLEST ? most - least : 1;
    struct scale scale = {.step = 1, .ticks = 2};
    while (figure != FIGURE_MEMORY && scale.step * MOST_STEPS > width)
        scale.step /= 10;
    for (size_t i = 0; scale.step * (MOST_STEPS - 1) < width * 0.999; i++)
        scale.step *= figure == FIGURE_MEMORY ? 2 : decimal[i % COUNT_OF(decimal)];
    int below = 0;
    while (-below * scale.step > least)
        below++;
    scale.low = -below * scale.step;
    while (scale_tick(&scale, scale.ticks - 1) < most)
        scale.ticks++;
    scale.high = scale_tick(&scale, scale.ticks - 1);
    return scale;
}

struct scale scale_for(size_t figure, const struct extent *extent)
{
    double least = extent->least_positive;
    if (extent->least == 0 && least > 0 && extent->most > least * WIDEST_LINEAR)
        return log_scale(figure == FIGURE_MEMORY ? 4 : 10, least, extent->most);
    return linear_scale(figure, extent->least, extent->most);
}

double scale_tick(const struct scale *scale, size_t number)
{
    double tick = scale->low;
    if (!scale->is_log) {
        tick += (double)number * scale->step;
        return fabs(tick) < scale->step / 2 ? 0 : tick;
    }
    while (number-- > 0)
        tick *= scale->step;
    return tick;
}

double scale_place(const struct scale *scale, double value)
{
    double share = scale->is_log
                       ? logarithm(value / scale->low) / logarithm(scale->high / scale->low)
                       : (value - scale->low) / (scale->high - scale->low);
    return share > 0 ? 100 * clamp(share, 0, 1) : 0;
}

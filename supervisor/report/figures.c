#include "supervisor/report/figures.h"

const struct built_in_figure built_in_figures[] = {
    {"wall_ms", "wall", "Wall time", 2},
    {"cpu_ms", "cpu", "CPU time", 2},
    {"peak_memory_bytes", "peak_memory", "Peak memory", 1 << 20},
};

size_t figure_count(const struct figures *figures)
{
    return BUILT_IN_FIGURES + figures->metrics.texts.count;
}

const char *figure_key(const struct figures *figures, size_t figure)
{
    return figure < BUILT_IN_FIGURES ? built_in_figures[figure].key
                                     : figures->metrics.texts.items[figure - BUILT_IN_FIGURES];
}

const char *figure_title(const struct figures *figures, size_t figure)
{
    return figure < BUILT_IN_FIGURES ? built_in_figures[figure].title : figure_key(figures, figure);
}

bool figures_find_metric(const struct figures *figures, const char *name, size_t *figure)
{
    size_t number;
    if (!names_find(&figures->metrics, name, &number))
        return false;
    *figure = BUILT_IN_FIGURES + number;
    return true;
}

bool figures_add_metric(struct figures *figures, const char *name, size_t *figure)
{
    if (figures->metrics.texts.count < MOST_METRICS)
        names_number(&figures->metrics, name);
    bool is_known = figures_find_metric(figures, name, figure);
    figures->left_out += !is_known;
    return is_known;
}

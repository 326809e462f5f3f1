#include "supervisor/report/ranking.h"

struct entrant {
    double median;
    uint32_t number;
};

static int fastest_first(const void *left, const void *right)
{
    const struct entrant *a = left;
    const struct entrant *b = right;
    if (a->median != b->median)
        return a->median < b->median ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void report_rank(struct report *report)
{
    AUTO_FREE struct entrant *entrants = memory_new((report->tally_count + 1) * sizeof *entrants);
    size_t count = 0;
    for (uint32_t i = 0; i < report->tally_count; i++) {
        struct summary wall = tally_summary(&report->tallies[i], FIGURE_WALL);
        report->tallies[i].relative = UNMEASURED;
        if (wall.count > 0)
            entrants[count++] = (struct entrant){wall.of[STATISTIC_MEDIAN], i};
    }
    qsort(entrants, count, sizeof *entrants, fastest_first);
    report->ranking = memory_new((count + 1) * sizeof *report->ranking);
    report->ranked_count = count;
    for (uint32_t i = 0, rank = 1; i < count; i++) {
        struct tally *tally = &report->tallies[entrants[i].number];
        if (i > 0 && entrants[i].median > entrants[i - 1].median)
            rank = i + 1;
        report->ranking[i] = entrants[i].number;
        tally->rank = rank;
        if (entrants[0].median > 0)
            tally->relative = entrants[i].median / entrants[0].median;
    }
}

#include "supervisor/report/series.h"

#include <string.h>

#include "helper/base/units.h"
#include "supervisor/report/words.h"

/* How many places in an id are tried as the one where the parameter stands. */
#define MOST_PLACES 8

double param_number(const char *value)
{
    int64_t size;
    char *end = NULL;
    if (!value || !*value)
        return UNMEASURED;
    double number = strtod(value, &end);
    if (!*end && !value[strspn(value, "0123456789+-.eE")])
        return number;
    return parse_size(value, &size) && size > 0 ? (double)size : UNMEASURED;
}

/* The trial's name with {PARAM} for the value where it stands for the `place`th time, or wherever
 * it stands if `place` is 0. NULL if there is no such place. */
static char *name_pattern(const struct point *point, const char *param, size_t place)
{
    AUTO_FREE char *name = tally_name(point->tally);
    AUTO_BUF pattern = {0};
    size_t found = 0;
    const char *rest = name;
    for (const char *at; (at = strstr(rest, point->text)); rest = at + strlen(point->text)) {
        buf_add(&pattern, rest, (size_t)(at - rest));
        if (++found == place || place == 0)
            buf_format(&pattern, "{%s}", param);
        else
            buf_add_text(&pattern, point->text);
    }
    buf_add_text(&pattern, rest);
    return found > 0 && found >= place ? buf_take(&pattern) : NULL;
}

/* Results do not say which line of the file a trial came from, and an id may hold the value
 * anywhere, as lz4-4 does. So a series is named by the pattern that most trials share. */
struct votes {
    struct names patterns;
    size_t *counts;
};

static void vote(struct votes *votes, const struct point *point, const char *param)
{
    AUTO_TEXTS cast = {0};
    for (size_t place = 0; place <= MOST_PLACES; place++) {
        AUTO_FREE char *pattern = name_pattern(point, param, place);
        if (!pattern)
            return;
        if (texts_contain(&cast, pattern))
            continue;
        texts_add(&cast, pattern);
        size_t known = votes->patterns.texts.count;
        size_t number = names_number(&votes->patterns, pattern);
        if (number == known) {
            votes->counts = memory_grow(votes->counts, known, sizeof *votes->counts);
            votes->counts[number] = 0;
        }
        votes->counts[number]++;
    }
}

/* For a trial whose name is like no other's. */
static char *other_params(const struct tally *tally, const char *param)
{
    struct buf text = {0};
    for (size_t i = 0; i < tally->param_count; i++)
        if (!text_equal(tally->params[i].name, param))
            buf_format(&text, "%s%s=%s", text.length ? ", " : "", tally->params[i].name,
                       tally->params[i].value);
    buf_add_text(&text, text.length ? "" : "other trials");
    return buf_take(&text);
}

struct choice {
    const char *pattern;
    size_t votes;
};

/* Frees the pattern, which may be NULL. */
static void prefer(const struct votes *votes, char *pattern, struct choice *best)
{
    size_t number;
    if (pattern && votes->counts && names_find(&votes->patterns, pattern, &number) &&
        votes->counts[number] > best->votes)
        *best = (struct choice){votes->patterns.texts.items[number], votes->counts[number]};
    free(pattern);
}

static char *series_label(const struct votes *votes, const struct point *point, const char *param)
{
    struct choice best = {NULL, 1};
    for (size_t place = 1; place <= MOST_PLACES; place++)
        prefer(votes, name_pattern(point, param, place), &best);
    /* Not otherwise, or 1x1 and 2x2 would be joined though their ids are {a}x{b}. */
    if (!best.pattern)
        prefer(votes, name_pattern(point, param, 0), &best);
    return best.pattern ? text_copy(best.pattern) : other_params(point->tally, param);
}

static int in_drawing_order(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x)
                        : (a->tally > b->tally) - (a->tally < b->tally);
}

bool curves_find(struct curves *curves, const struct report *report, const char *param)
{
    bool varies = false;
    curves->param = param;
    curves->points = memory_new((report->tally_count + 1) * sizeof *curves->points);
    for (size_t i = 0; i < report->tally_count; i++) {
        const char *text = tally_param(&report->tallies[i], param);
        double x = param_number(text);
        if (!is_measured(x))
            continue;
        curves->points[curves->count++] = (struct point){&report->tallies[i], text, x, 0};
        varies |= x != curves->points[0].x;
    }
    if (!varies)
        return false;
    struct votes votes = {0};
    for (size_t i = 0; i < curves->count; i++)
        vote(&votes, &curves->points[i], param);
    for (size_t i = 0; i < curves->count; i++) {
        AUTO_FREE char *label = series_label(&votes, &curves->points[i], param);
        curves->points[i].series = names_number(&curves->labels, label);
    }
    names_free(&votes.patterns);
    free(votes.counts);
    qsort(curves->points, curves->count, sizeof *curves->points, in_drawing_order);
    return true;
}

void curves_free(struct curves *curves)
{
    free(curves->points);
    names_free(&curves->labels);
}

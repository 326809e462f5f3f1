#include "helper/mask/patterns.h"

#include "helper/base/memory.h"

struct patterns *patterns_new(void)
{
    struct patterns *patterns = memory_new(sizeof *patterns);
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_init(&patterns->matchers[form]);
    patterns->filter = memory_new(sizeof *patterns->filter);
    return patterns;
}

void patterns_free(struct patterns *patterns)
{
    if (!patterns)
        return;
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_free(&patterns->matchers[form]);
    prefilter_free(&patterns->prefilter);
    block_filter_free(patterns->filter);
    free(patterns->filter);
    free(patterns);
}

void patterns_compile(struct patterns *patterns)
{
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_link(&patterns->matchers[form]);
    prefilter_build(&patterns->prefilter);
}

static void add_whole(void *context, enum form form, const char *bytes, size_t length)
{
    struct patterns *patterns = context;
    bool is_new = matcher_add(&patterns->matchers[form], bytes, length);
    block_filter_add(patterns->filter, bytes, length, is_new);
    prefilter_add(&patterns->prefilter, bytes);
}

static void add_window(void *context, const char *bytes)
{
    struct patterns *patterns = context;
    if (windows_has(&patterns->filter->windows, window_at(bytes)))
        return;
    windows_add(&patterns->filter->windows, bytes);
    prefilter_add(&patterns->prefilter, bytes);
}

void patterns_add_secret(struct patterns *patterns, const char *bytes, size_t length, bool is_guess)
{
    spellings_list(bytes, length, is_guess,
                   &(struct spelling_sink){add_whole, add_window, patterns});
}

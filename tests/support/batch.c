#include "tests/support/batch.h"

#include "tests/support/internal.h"

void assert_results(const char *filter_format, ...)
{
    FORMATTED(filter, filter_format);
    ok("jq -cs . " RESULTS " >results.array");
    assert_json("results.array", "%s", filter);
}

const char *batch_log(int index, const char *stream)
{
    return read_file(text("o/%s", output("jq -rs '.[%d].logs.%s' " RESULTS, index, stream)));
}

void assert_batch_left_nothing(void)
{
    assert_journal_empty();
    cr_assert_str_empty(output("ls -A \"$TMPDIR\""));
}

/* Whatever a sandbox reports of a command, each member is in its range. */
#include <unistd.h>

#include "bridge/sandbox/runner/protocol.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct bytes input)
{
    AUTO_CLOSE int control = file_of(input);
    AUTO_BUF partial = {0};
    struct runner_report report;
    lseek(control, 0, SEEK_SET);
    for (int result; (result = report_receive(control, &partial, &report)) >= 0;) {
        CHECK(partial.length < sizeof report);
        if (result == 0)
            continue;
        CHECK(report.status <= 255 && report.status != -SANDBOX_LOST);
        CHECK(report.status >= 0 || report.status == -report.problem.code);
        CHECK(report.cpu >= 0 && report.largest >= 0);
        CHECK(strlen(report.problem.text) < sizeof report.problem.text);
    }
}

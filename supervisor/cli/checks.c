#include "supervisor/cli/checks.h"

#include "helper/stream/say.h"
#include "teardown/resource/masking.h"

void checks_add(struct checks *checks, const char *name, enum check_status status,
                const char *remedy, const char *format, ...)
{
    static const char *const status_names[] = {"ok", "absent", "problem"};
    AUTO_BUF detail = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&detail, format, arguments);
    va_end(arguments);
    checks->has_problem = checks->has_problem || status == CHECK_PROBLEM;

    if (!checks->writer) {
        print_line("%-8s %-12s %s", status_names[status], name, buf_text(&detail));
        if (remedy)
            print_line("%21s remedy: %s", "", remedy);
        return;
    }
    AUTO_BUF masked = {0};
    mask_message(own_secrets(), buf_text(&detail), detail.length, &masked);
    json_begin_object(checks->writer, NULL);
    json_put_text(checks->writer, "name", name);
    json_put_text(checks->writer, "status", status_names[status]);
    json_put_text(checks->writer, "detail", buf_text(&masked));
    json_put_text(checks->writer, "remedy", remedy);
    json_end_object(checks->writer);
}

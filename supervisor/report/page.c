#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/report/formats.h"

#define MOST_HELD 65536

void page_flush(struct page *page, bool is_last)
{
    if (page->text.length < (is_last ? 1 : MOST_HELD))
        return;
    if (page->failure == 0)
        page->failure = fd_write_all(STDOUT_FILENO, page->text.data, page->text.length);
    buf_resize(&page->text, 0);
}

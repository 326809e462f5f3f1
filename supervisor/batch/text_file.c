#include "supervisor/batch/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/base/program.h"
#include "supervisor/batch/input.h"

const char *text_file_encoding(int first, int second)
{
    if (first == 0xFF && second == 0xFE)
        return "UTF-16LE";
    return first == 0xFE && second == 0xFF ? "UTF-16BE" : NULL;
}

static int convert(iconv_t converter, FILE *from, FILE *to, struct error *error)
{
    char wide[4096];
    char narrow[2 * sizeof wide];
    size_t left = 0; /* the start of a character that the last piece cut short */
    uint64_t total = 0;
    for (size_t count; (count = fread(wide + left, 1, sizeof wide - left, from)) > 0;) {
        char *in = wide;
        char *out = narrow;
        size_t room = sizeof narrow;
        left += count;
        if (iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != EINVAL)
            break;
        memmove(wide, in, left);
        total += sizeof narrow - room;
        if (total > (uint64_t)INPUT_MAX_GIBIBYTES << 30)
            return error_set(error, EFBIG, "the file can have at most %d GiB", INPUT_MAX_GIBIBYTES);
        if (fwrite(narrow, 1, sizeof narrow - room, to) != sizeof narrow - room)
            break;
    }
    if (ferror(from) || ferror(to) || fseek(to, 0, SEEK_SET) != 0)
        return error_from_errno(error, "cannot convert it into a temporary file");
    return left > 0 ? error_set(error, EILSEQ, "this is not valid UTF-16") : 0;
}

FILE *text_file_open_temporary(const char *mode, struct error *error)
{
    int fd = file_open_unnamed();
    FILE *file = fd < 0 ? NULL : fdopen(fd, mode);
    if (!file)
        error_from_errno(error, "cannot make a temporary file");
    return file;
}

/* Returns a temporary file with the same text in UTF-8, or NULL. */
static FILE *open_as_utf8(FILE *file, const char *encoding, struct error *error)
{
    /* iconv loads its converters as shared libraries. */
    bool is_static = program_is_static();
    iconv_t converter = is_static ? NULL : iconv_open("UTF-8", encoding);
    if (is_static || (intptr_t)converter == -1) {
        error_set(error, ENOTSUP, "it is UTF-16, which %s cannot convert (save it as UTF-8)",
                  is_static ? "custody-static" : "this system's iconv");
        return NULL;
    }
    FILE *copy = text_file_open_temporary("w+", error);
    if (copy && convert(converter, file, copy, error) < 0) {
        (void)fclose(copy);
        copy = NULL;
    }
    iconv_close(converter);
    return copy;
}

int text_file_convert(FILE *file, FILE **copy, struct error *error)
{
    int first = getc(file);
    int second = first == EOF ? EOF : getc(file);
    (void)ungetc(second, file);
    (void)ungetc(first, file);
    const char *encoding = text_file_encoding(first, second);
    *copy = encoding ? open_as_utf8(file, encoding, error) : NULL;
    return encoding && !*copy ? -EILSEQ : 0;
}

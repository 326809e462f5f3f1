#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helper/base/utf8.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
ssize_t __real_write(int fd, const void *bytes, size_t length);
ssize_t __wrap_write(int fd, const void *bytes, size_t length);

static uint64_t choices;
static struct buf *captured;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choices = size;
    for (size_t i = 0; i < size; i++)
        choices = choices * 31 + data[i];
    fuzz((struct bytes){(const char *)data, size});
    return 0;
}

void check_failed(const char *property, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

struct bytes bytes_of(const struct buf *buf)
{
    return (struct bytes){buf_text(buf), buf->length};
}

bool same(struct bytes a, struct bytes b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

bool same_bufs(const struct buf *a, const struct buf *b)
{
    return same(bytes_of(a), bytes_of(b));
}

struct bytes take(struct bytes *input, size_t count)
{
    struct bytes taken = {input->data, count < input->length ? count : input->length};
    *input = (struct bytes){input->data + taken.length, input->length - taken.length};
    return taken;
}

struct bytes take_until(struct bytes *input, const char *separator)
{
    const char *end = memmem(input->data, input->length, separator, strlen(separator));
    struct bytes taken = take(input, end ? (size_t)(end - input->data) : input->length);
    take(input, strlen(separator));
    return taken;
}

struct bytes take_some(struct bytes *input)
{
    return take(input, 1 + choose(choose(4) ? 12 : input->length + 1));
}

size_t choose(size_t bound)
{
    choices = choices * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(choices >> 33) % bound;
}

int file_of(struct bytes bytes)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    CHECK(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0);
    CHECK(fd_write_all(fd, bytes.data, bytes.length) == 0);
    return fd;
}

char *path_of(int fd)
{
    return text_format("/proc/self/fd/%d", fd);
}

bool is_inert(struct bytes text, const char *allowed)
{
    while (text.length > 0) {
        uint32_t character = 0;
        size_t size = utf8_decode(text.data, text.length, &character);
        bool is_allowed = character > 0 && character < 0x80 && strchr(allowed, (int)character);
        if (size == 0 || (utf8_is_control(character) && !is_allowed))
            return false;
        take(&text, size);
    }
    return true;
}

struct json *parsed(const struct buf *text)
{
    struct json *document = NULL;
    struct error error;
    if (json_parse_to_depth(buf_text(text), text->length, JSON_MAX_DEPTH + 4, &document, &error) <
        0) {
        fprintf(stderr, "%s\n", buf_text(text));
        check_failed(error.text, __FILE__, __LINE__);
    }
    return document;
}

void capture(struct buf *streams)
{
    captured = streams;
}

ssize_t __wrap_write(int fd, const void *bytes, size_t length)
{
    if (!captured || (fd != STDOUT_FILENO && fd != STDERR_FILENO))
        return __real_write(fd, bytes, length);
    buf_add(&captured[fd - STDOUT_FILENO], bytes, length);
    return (ssize_t)length;
}

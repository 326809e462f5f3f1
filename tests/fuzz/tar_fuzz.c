/* Whatever an archive holds, extracting it changes nothing beside its destination, and makes no
 * special or setuid file. Absolute names are made relative first, and the destination is deeper
 * than any ".." in an input can climb, so even a broken extractor stays in the target's own folder.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/remove_tree.h"
#include "helper/tar/unpack.h"
#include "tests/fuzz/fuzz.h"

#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8
#define MOST_CLIMBS 3
#define INSIDE "/1/2/3/inside"

/* The folder itself, three below it, and the file beside the destination. */
#define OUTSIDE_COUNT 5

static size_t outside_count;

/* Mutations would rarely keep a checksum right. */
static void mend_checksums(struct buf *archive)
{
    for (size_t at = 0; at + TAR_BLOCK <= archive->length; at += TAR_BLOCK) {
        char *block = archive->data + at;
        if (!block[CHECKSUM_AT])
            continue;
        unsigned sum = 0;
        memset(block + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
        for (size_t i = 0; i < TAR_BLOCK; i++)
            sum += (unsigned char)block[i];
        snprintf(block + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum & 0777777);
    }
}

/* Leaves a slash only after a letter or a dot within one field, and few dots in pairs. */
static void confine(struct buf *archive)
{
    static const size_t field_starts[] = {0, 157, 345};
    size_t climbs = 0;
    for (size_t i = 0; i < archive->length; i++) {
        char *byte = archive->data + i;
        bool goes_on = i > 0 && (byte[-1] == '.' || (byte[-1] >= 'a' && byte[-1] <= 'z'));
        for (size_t field = 0; field < COUNT_OF(field_starts); field++)
            goes_on = goes_on && i % TAR_BLOCK != field_starts[field];
        if ((*byte == '/' && !goes_on) ||
            (*byte == '.' && i > 0 && byte[-1] == '.' && ++climbs > MOST_CLIMBS))
            *byte = '_';
    }
}

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)type;
    (void)where;
    const char *inside = strstr(path, INSIDE);
    bool is_inside = inside && (!inside[strlen(INSIDE)] || inside[strlen(INSIDE)] == '/');
    outside_count += !is_inside;
    CHECK(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
    CHECK(!is_inside || !(status->st_mode & (S_ISUID | S_ISGID)));
    if (!is_inside && S_ISDIR(status->st_mode))
        CHECK((status->st_mode & 0777) == 0700);
    else if (!is_inside)
        CHECK(status->st_mode == (S_IFREG | 0600) && status->st_size == 0 && status->st_nlink == 1);
    return 0;
}

static void make_surroundings(const char *folder)
{
    AUTO_CLOSE int top = open(folder, O_PATH | O_CLOEXEC);
    CHECK(mkdirat(top, "1", 0700) == 0 && mkdirat(top, "1/2", 0700) == 0 &&
          mkdirat(top, "1/2/3", 0700) == 0 && mknodat(top, "1/2/3/beside", S_IFREG | 0600, 0) == 0);
}

void fuzz(struct bytes input)
{
    AUTO_BUF archive = {0};
    buf_add(&archive, input.data, input.length);
    confine(&archive);
    mend_checksums(&archive);
    AUTO_CLOSE int in = file_of(bytes_of(&archive));
    lseek(in, 0, SEEK_SET);

    AUTO_FREE char *folder = TEXT_JOIN(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "/tar-XXXXXX");
    CHECK(mkdtemp(folder));
    make_surroundings(folder);
    AUTO_FREE char *path = TEXT_JOIN(folder, INSIDE);
    struct tar_destination destination;
    struct error error = {0};
    CHECK(tar_destination_open(&destination, path, &error) == 0);
    CHECK(tar_unpack(in, &destination, "name", NULL, &error) == 0 || error.text[0]);
    tar_destination_close(&destination);

    outside_count = 0;
    nftw(folder, check_entry, 16, FTW_PHYS);
    CHECK(outside_count == OUTSIDE_COUNT);
    CHECK(remove_tree(folder, &(struct removal_failure){0}));
}

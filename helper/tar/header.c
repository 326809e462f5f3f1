#include "helper/tar/header.h"

#include <string.h>

#include "helper/base/texts.h"
#include "helper/base/units.h"

#define NANOSECOND_DIGITS 9

struct block {
    char name[100];
    char mode[8];
    char user[8];
    char group[8];
    char size[12];
    char modified[12];
    char checksum[8];
    char type;
    char target[100];
    char magic[8];
    char owner_and_device[80];
    char prefix[155];
    char unused[12];
};

_Static_assert(sizeof(struct block) == TAR_BLOCK, "a header is one block");

static const char ustar_magic[8] = {'u', 's', 't', 'a', 'r', '\0', '0', '0'};

void tar_entry_free(struct tar_entry *entry)
{
    free(entry->path);
    free(entry->target);
    *entry = (struct tar_entry){0};
}

size_t tar_padding(int64_t size)
{
    return (size_t)(TAR_BLOCK - size % TAR_BLOCK) % TAR_BLOCK;
}

static int64_t checksum_of(struct block block)
{
    memset(block.checksum, ' ', sizeof block.checksum);
    int64_t sum = 0;
    for (size_t i = 0; i < sizeof block; i++)
        sum += ((const unsigned char *)&block)[i];
    return sum;
}

/* In octal if it fits, and else in base 256, which more programs read than a pax size. */
static void put_number(char *field, size_t size, int64_t number)
{
    bool fits = number >> (3 * (size - 1)) == 0;
    for (size_t i = fits ? size - 1 : size; i-- > 0; number >>= fits ? 3 : 8)
        field[i] = (char)(fits ? '0' + (number & 7) : number & 0xFF);
    if (!fits)
        field[0] = (char)0x80;
}

static void add_block(struct buf *out, const struct tar_entry *entry)
{
    struct block block = {.type = entry->type};
    memcpy(block.name, entry->path, strnlen(entry->path, sizeof block.name));
    if (entry->target)
        memcpy(block.target, entry->target, strnlen(entry->target, sizeof block.target));
    memcpy(block.magic, ustar_magic, sizeof block.magic);
    put_number(block.mode, sizeof block.mode, entry->mode);
    put_number(block.user, sizeof block.user, 0);
    put_number(block.group, sizeof block.group, 0);
    put_number(block.size, sizeof block.size, entry->size);
    put_number(block.modified, sizeof block.modified,
               entry->modified.tv_sec < 0 ? 0 : entry->modified.tv_sec);
    put_number(block.checksum, sizeof block.checksum, checksum_of(block));
    buf_add(out, &block, sizeof block);
}

/* A record begins with its length, which counts its own digits. */
static void add_record(struct buf *records, const char *key, const char *value)
{
    size_t rest = strlen(key) + strlen(value) + sizeof " =\n" - 1;
    size_t length = rest;
    while (length != rest + strlen(number_text((int64_t)length).text))
        length++;
    buf_format(records, "%zu %s=%s\n", length, key, value);
}

void tar_header_write(struct buf *out, const struct tar_entry *entry)
{
    static const struct block empty;
    AUTO_BUF records = {0};
    if (strlen(entry->path) >= sizeof empty.name)
        add_record(&records, "path", entry->path);
    if (entry->target && strlen(entry->target) >= sizeof empty.target)
        add_record(&records, "linkpath", entry->target);
    if (entry->modified.tv_nsec && entry->modified.tv_sec >= 0) {
        AUTO_FREE char *time =
            text_format("%lld.%09ld", (long long)entry->modified.tv_sec, entry->modified.tv_nsec);
        add_record(&records, "mtime", time);
    }
    if (records.length > 0) {
        int64_t size = (int64_t)records.length;
        add_block(out, &(struct tar_entry){.type = TAR_PAX, .path = "pax", .size = size});
        buf_add(out, records.data, records.length);
        buf_add(out, &empty, tar_padding(size));
    }
    add_block(out, entry);
}

/* Returns -1 for what is negative, too large or no number. */
static int64_t get_number(const char *field, size_t size)
{
    bool is_binary = (unsigned char)field[0] == 0x80;
    int64_t number = 0;
    size_t i = is_binary;
    while (!is_binary && i < size && field[i] == ' ')
        i++;
    for (; i < size && (is_binary || (field[i] && field[i] != ' ')); i++) {
        if (number > INT64_MAX >> 9 || (!is_binary && (field[i] < '0' || field[i] > '7')))
            return -1;
        number = is_binary ? number * 256 + (unsigned char)field[i] : number * 8 + field[i] - '0';
    }
    return number;
}

bool tar_header_parse(const char bytes[static TAR_BLOCK], struct tar_entry *entry)
{
    struct block block;
    memcpy(&block, bytes, sizeof block);
    bool has_prefix = block.prefix[0] && memcmp(block.magic, ustar_magic, sizeof "ustar") == 0;
    int64_t mode = get_number(block.mode, sizeof block.mode);
    int64_t modified = get_number(block.modified, sizeof block.modified);
    *entry = (struct tar_entry){
        .type = block.type ? block.type : (char)TAR_FILE,
        .path = text_format("%.*s%s%.*s", has_prefix ? (int)sizeof block.prefix : 0, block.prefix,
                            has_prefix ? "/" : "", (int)sizeof block.name, block.name),
        .target = text_copy_bytes(block.target, strnlen(block.target, sizeof block.target)),
        .mode = (mode_t)(mode & 07777),
        .size = get_number(block.size, sizeof block.size),
        .modified.tv_sec = modified < 0 ? 0 : modified,
    };
    return mode >= 0 && entry->size >= 0 &&
           get_number(block.checksum, sizeof block.checksum) == checksum_of(block);
}

/* One that cannot be read, as before 1970, leaves the header's own. */
static void apply_time(char *value, struct timespec *time)
{
    const char *whole = strsep(&value, ".");
    char fraction[NANOSECOND_DIGITS + 1] = "000000000";
    if (value)
        memcpy(fraction, value, strnlen(value, NANOSECOND_DIGITS));
    int64_t seconds;
    int64_t nanoseconds;
    if (parse_number(whole, 0, INT64_MAX, &seconds) &&
        parse_number(fraction, 0, INT64_MAX, &nanoseconds))
        *time = (struct timespec){seconds, nanoseconds};
}

static bool apply_record(char *value, struct tar_entry *entry)
{
    const char *key = strsep(&value, "=");
    if (!value || text_after(key, "GNU.sparse."))
        return false;
    if (text_equal(key, "path"))
        text_replace(&entry->path, text_copy(value));
    else if (text_equal(key, "linkpath"))
        text_replace(&entry->target, text_copy(value));
    else if (text_equal(key, "mtime"))
        apply_time(value, &entry->modified);
    return !text_equal(key, "size") || parse_number(value, 0, INT64_MAX, &entry->size);
}

bool tar_header_apply_pax(const struct buf *records, struct tar_entry *entry)
{
    for (size_t at = 0; at < records->length;) {
        const char *record = records->data + at;
        char *space;
        size_t length = strtoul(record, &space, 10);
        size_t start = (size_t)(space - record) + 1;
        if (*space != ' ' || length <= start || length > records->length - at ||
            record[length - 1] != '\n')
            return false;
        AUTO_FREE char *setting = text_copy_bytes(record + start, length - start - 1);
        if (!apply_record(setting, entry))
            return false;
        at += length;
    }
    return true;
}

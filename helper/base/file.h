/* Whole files and paths. Functions return 0 or a negative errno unless they say otherwise. */
#pragma once

#include <sys/types.h>

#include "helper/base/buf.h"

#define PRIVATE_FILE 0600

/* Appends the rest of `fd` to `out`; -EFBIG past `limit` bytes. */
int file_read_fd(int fd, size_t limit, struct buf *out);

/* The same for `path`, which is relative to `directory` (AT_FDCWD for the current one). */
int file_read(int directory, const char *path, size_t limit, struct buf *out);

/* One read of a small kernel file into `text`, which is terminated. Returns the length. */
ssize_t file_peek(int directory, const char *path, char *text, size_t size);

/* One write to a kernel file that exists. */
int file_poke(int directory, const char *path, const char *text);

/* Returns a descriptor for a new file that has `mode`, whatever the umask; or -EEXIST. */
int file_create(const char *path, int flags, mode_t mode);

/* Puts a file with that mode at `path`. A reader sees the old file or all of the new one. */
int file_replace(const char *path, const void *bytes, size_t length, mode_t mode);

/* Removes what is at `path`, and checks that file_replace() could put a file there. */
int file_make_way(const char *path);

/* Returns a descriptor for a file with no name: in TMPDIR if that can be, else in memory. */
int file_open_unnamed(void);

/* Creates `path` and its missing parents, open to whoever may read a file with `file_mode`. It
 * clears the umask meanwhile, so no other thread may be making files. */
int file_make_directories(const char *path, mode_t file_mode);

/* `path` from the root, to be freed. Links are not followed. */
char *path_absolute(const char *path);

/* The directory that holds `path`, to be freed. */
char *path_parent(const char *path);

/* Whether `path` is somewhere in `folder`, by their text alone. */
bool path_is_below(const char *path, const char *folder);

/* Whether `path` is a regular file that this process may execute. */
bool path_is_program(const char *path);

/* The absolute path of the first program of that name on PATH, to be freed; or NULL. */
char *path_find_program(const char *name);

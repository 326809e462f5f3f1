/* Opening paths that another user may be able to change. Functions return a negative errno on
 * failure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What a walk fails with at a link that it will not follow. */
#define EFOREIGNLINK ENOLINK

/* Returns an O_PATH descriptor for the folder. A link that is neither root's nor ours is followed
 * only to a folder of the link's owner, so that nobody can send us where they could not go. */
int safe_path_folder(const char *path);

/* The same, and makes the folders that are missing, as mkdir() does. */
int safe_path_make_folders(const char *path, mode_t mode);

/* The same for the folder that holds `path`. `name` is set to the last part of `path`. */
int safe_path_parent(const char *path, const char **name);

/* open() at the end of such a walk. The last part may not be a link. A new file has mode 0600. */
int safe_path_open(const char *path, int flags);

/* Whether that is root or this user. */
bool safe_path_trusts(uid_t owner);

/* Whether only root and this user can rename or replace what we make in the folder. */
bool safe_path_is_private(const char *path);

/* strerror(), which knows EFOREIGNLINK. */
const char *safe_path_strerror(int code);

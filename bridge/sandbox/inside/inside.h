/* `custody inside`: the other end of the link, on stdin and stdout, in the sandbox. */
#pragma once

#include <stddef.h>

/* What the fresh process for a link_open() does; it exits with the result. It is a subreaper in a
 * session of its own, not dumpable, with every signal blocked and at its default. It has /dev/null
 * at 0, 1 and 2, and no other descriptor but the channels. All of them are close-on-exec. */
typedef int inside_server(int *channels, size_t count);

/* Serves until the stream ends, and then kills every descendant unless the sandbox is shared. */
int inside_main(inside_server *server);

/* `custody inside idle`: the first process of a container that outlasts its links. It only reaps.
 */
_Noreturn void inside_idle(void);

/* `custody inside with FOLDER...`: first makes those that are missing, and opens them to all. */
void inside_make_folders(char *const *folders);

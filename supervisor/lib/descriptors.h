/* The descriptors that a server is started with. Each function returns 0 or a negative errno. */
#pragma once

#include <spawn.h>

#include "supervisor/lib/options.h"

/* Start from {0}. */
struct descriptors {
    struct placement *placements;
    size_t count;
    int owned[STREAM_COUNT + 1]; /* opened only to be placed, and closed with this */
    size_t owned_count;
    int streams[STREAM_COUNT]; /* the server's number for each of the command's, or -1 */
};

#define AUTO_DESCRIPTORS __attribute__((cleanup(descriptors_free))) struct descriptors

/* May be repeated. */
void descriptors_free(struct descriptors *descriptors);

/* Places the kept descriptors and the command's streams. The host's end of each new pipe goes in
 * `pipes`, which the caller closes whatever the result. */
int descriptors_add_command(struct descriptors *descriptors, const custody_options *options,
                            int pipes[STREAM_COUNT], struct error *error);

/* Makes the server's stdin and stdout, and sets `*socket` to the host's end of them. */
int descriptors_add_socket(struct descriptors *descriptors, int *socket, struct error *error);

/* Adds the actions that leave a child with these descriptors, a null stderr, and no other. */
int descriptors_arrange(const struct descriptors *descriptors, posix_spawn_file_actions_t *actions);

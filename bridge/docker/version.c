#include "bridge/docker/version.h"

#include <stdlib.h>
#include <string.h>

/* Reads one to three digits that are followed by `end`, and steps past them all. */
static int take_number(const char **text, char end)
{
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > 3 || (*text)[digits] != end)
        return -1;
    int number = (int)strtol(*text, NULL, 10);
    *text += digits + 1;
    return number;
}

int docker_version_rank(const char *version)
{
    int major = take_number(&version, '.');
    int minor = major < 0 ? -1 : take_number(&version, '\0');
    return minor < 0 ? -1 : major * 1000 + minor;
}

const char *docker_version_agree(const char *offered)
{
    int rank = docker_version_rank(offered);
    if (rank < 0)
        return NULL;
    return rank < docker_version_rank(DOCKER_API_NEWEST) ? offered : DOCKER_API_NEWEST;
}

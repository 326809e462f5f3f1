/* Versions of the Engine API. No one version suits every engine in use. */
#pragma once

/* The newest that custody is written for. */
#define DOCKER_API_NEWEST "1.51"

/* A number that orders versions, or -1 unless `version` is MAJOR.MINOR. */
int docker_version_rank(const char *version);

/* The version to speak to an engine whose newest is `offered`; NULL if that is no version. */
const char *docker_version_agree(const char *offered);

/* For tests of the docker backend. */
#pragma once

#include "tests/support/docker.h"

#define BOX "custody sandbox docker --set Labels.$LABEL --network none --image $IMAGE "
#define CONTAINERS "docker ps -aq --no-trunc --filter label=$LABEL"

void assert_no_container(void);

/* Removes $OWN_IMAGE. */
void remove_own_image(void);

/* Writes layer.tar. */
void make_layer_with_only_sh(void);

/* Images. They are a cache and no selector reaches them, so they are not a docker_type. */
#pragma once

#include "bridge/docker/objects.h"

/* Asks for the images that have the label `key`. Read the answer with docker_images_listed(). */
struct docker_call *docker_ask_images(struct docker_calls *calls, const char *key);

/* The first image, or NULL. Each one is sure to have an id. */
int docker_images_listed(const struct docker_engine *engine, const struct docker_call *call,
                         const struct json **first, struct error *error);

/* Asks for the removal of an image under all of its names. */
struct docker_call *docker_ask_remove_image(struct docker_calls *calls, const char *id);

const char *docker_image_id(const struct json *image);

/* Its first tag, or NULL. */
const char *docker_image_name(const struct json *image);

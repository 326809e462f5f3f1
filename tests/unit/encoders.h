/* Encodes text in place as other programs do, making their free choices at random. */
#pragma once

#include "helper/base/buf.h"

/* Either alphabet, any alignment, and perhaps wrapped. */
void encode_base64(struct buf *text);

void encode_percent(struct buf *text);

/* The inside of a string. `text` must be UTF-8. */
void encode_json(struct buf *text);

/* Up to three of the escaping encoders, perhaps on top of base64. */
void encode_somehow(struct buf *text);

/* The one line of JSON with which a helper says that it is up, or why it is not. */
#pragma once

#include "helper/base/json_writer.h"
#include "helper/base/lines.h"
#include "helper/base/texts.h"
#include "helper/mask/secrets.h"

#define HANDSHAKE_MAX_BYTES 65536
#define HANDSHAKE_MAX_NOISE (1 << 20)

enum handshake_status {
    HANDSHAKE_NONE,
    HANDSHAKE_OK,
    HANDSHAKE_ERROR,
    HANDSHAKE_INVALID,
    HANDSHAKE_TOO_LONG,
    HANDSHAKE_TIMEOUT,
};

struct handshake_rules {
    struct texts required;
    struct texts secret_keys;
    struct texts exempt_keys; /* names or globs that are not taken for secrets */
    bool skip_noise;
    /* A profile's own check of an object, an error line included; or NULL. */
    int (*check)(const struct json *object, struct error *error);
};

/* All that has been learned. It holds no pointer, so that another process can carry on from it. */
struct handshake_state {
    enum handshake_status status; /* the first verdict; no later line changes it */
    struct error problem;         /* masked; empty for HANDSHAKE_OK */
    size_t length;
    char line[HANDSHAKE_MAX_BYTES + 1]; /* the first line that kept the rules, however late */
};

struct handshake {
    const struct handshake_rules *rules;
    struct secrets *secrets; /* gets the secrets that the helper reveals */
    struct handshake_state *state;
    struct json *object; /* the state's line, parsed; or NULL */
    struct lines lines;
    size_t noise;
    bool has_secret;
};

/* Carries on from `state`, which is zeroed for a new helper. The handshake must not be moved. */
void handshake_begin(struct handshake *handshake, const struct handshake_rules *rules,
                     struct secrets *secrets, struct handshake_state *state);
void handshake_free(struct handshake *handshake);

/* Takes the helper's output; 0 bytes are its end. */
void handshake_feed(struct handshake *handshake, const char *bytes, size_t length);

/* Gives a verdict that no line could, unless there is one already. */
void handshake_fail(struct handshake *handshake, enum handshake_status status, const char *format,
                    ...) PRINTF_LIKE(3, 4);

/* Writes {"status", "fields", "error"}, masked. */
void handshake_describe(const struct handshake *handshake, struct json_writer *writer,
                        const char *key);

/* Sets CUSTODY_HANDSHAKE and CUSTODY_HANDSHAKE_<KEY>, in place of any that are there. */
void handshake_export(const struct handshake *handshake, struct texts *environment);

const char *handshake_status_name(enum handshake_status status);

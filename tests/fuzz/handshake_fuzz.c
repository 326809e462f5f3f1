/* A helper's output gives one verdict however it is split, and a description that can be read. */
#include "bridge/agentenv/profile.h"
#include "helper/stream/handshake.h"
#include "tests/fuzz/fuzz.h"

static void check_secrets_are_masked(const struct json *value)
{
    if (value->key && secret_key_name(value->key) && !json_is(value, JSON_NULL))
        CHECK(text_equal(json_text(value), MASK_TEXT));
    for (const struct json *item = json_first(value); item; item = item->next)
        check_secrets_are_masked(item);
}

static void check_outcome(const struct handshake *handshake, struct buf *description)
{
    handshake_describe(handshake, &(struct json_writer){.out = description}, NULL);
    AUTO_JSON *described = parsed(description);
    check_secrets_are_masked(described);
    const char *problem = handshake->state->problem.text;
    CHECK(is_inert((struct bytes){problem, strlen(problem)}, "\n\t"));
    if (handshake->state->status != HANDSHAKE_OK)
        return;
    CHECK(handshake->rules->required.count == 0 || json_get(handshake->object, "url"));
    AUTO_TEXTS environment = {0};
    handshake_export(handshake, &environment);
    for (size_t i = 0; i < environment.count; i++)
        CHECK(text_after(environment.items[i], "CUSTODY_HANDSHAKE"));
}

static void listen_to(struct bytes output, const struct handshake_rules *rules, bool in_pieces,
                      struct buf *description)
{
    AUTO_FREE struct handshake_state *state = memory_new(sizeof *state);
    struct secrets *secrets = secrets_new();
    struct handshake handshake;
    handshake_begin(&handshake, rules, secrets, state);
    while (output.length > 0) {
        struct bytes piece = in_pieces ? take_some(&output) : take(&output, SIZE_MAX);
        handshake_feed(&handshake, piece.data, piece.length);
    }
    handshake_feed(&handshake, "", 0);
    check_outcome(&handshake, description);
    handshake_free(&handshake);
    secrets_free(secrets);
}

void fuzz(struct bytes input)
{
    struct handshake_rules rules = {0};
    rules.required = (struct texts){(char *[]){"url", NULL}, choose(2)};
    rules.secret_keys = (struct texts){(char *[]){"key", NULL}, choose(2)};
    rules.skip_noise = choose(2);
    rules.check = choose(4) ? NULL : agentenv_check_handshake;
    AUTO_BUF at_once = {0};
    AUTO_BUF in_pieces = {0};
    listen_to(input, &rules, false, &at_once);
    listen_to(input, &rules, true, &in_pieces);
    CHECK(same_bufs(&at_once, &in_pieces));
}

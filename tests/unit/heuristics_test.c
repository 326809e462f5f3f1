#include <string.h>

#include "helper/mask/secrets.h"
#include "tests/unit/deadline.h"
#include "tests/unit/property.h"

static void expect_message(struct secrets *secrets, const char *text, const char *expected)
{
    AUTO_BUF once = {0};
    AUTO_BUF twice = {0};
    mask_message(secrets, text, strlen(text), &once);
    cr_expect_str_eq(buf_text(&once), expected, "%s, not %s", buf_text(&once), expected);
    mask_message(secrets, once.data, once.length, &twice);
    cr_expect_str_eq(buf_text(&twice), expected, "masked again: %s", buf_text(&twice));
}

Test(heuristics, values_are_masked)
{
    static const char *const cases[][2] = {
        {"Authorization: Bearer abc.def failed", "Authorization: [redacted] failed"},
        {"-H 'proxy-authorization: Basic YTpi' x", "-H 'proxy-authorization: [redacted]' x"},
        {"Authorization: Digest a=\"1\", b=\"2\"\r\n", "Authorization: [redacted]\r\n"},
        {"{'Authorization': 'Bearer x'}", "{'Authorization': '[redacted]'}"},
        {"at pg://me:p@ss@host:5/db", "at pg://me:[redacted]@host:5/db"},
        {"\"redis:\\/\\/:pw@host\"", "\"redis:\\/\\/:[redacted]@host\""},
        {"https://x-access-token:abc@host/r", "https://x-access-token:[redacted]@host/r"},
        {"{\"control_token\": \"a\\\"b\", \"c\": 1}",
         "{\"control_token\": \"[redacted]\", \"c\": 1}"},
        {"{\\\"secret\\\":\\\"a\\\\\\\"b\\\"}", "{\\\"secret\\\":\\\"[redacted]\\\"}"},
        {"{\"token\":\"cut off", "{\"token\":\"[redacted]"},
        {"{\"password\":1234,\"a\":1}", "{\"password\":[redacted],\"a\":1}"},
        {"DB_PASSWORD=p&s,s word", "DB_PASSWORD=[redacted] word"},
        {"/x?access_token=abc&page=2", "/x?access_token=[redacted]&page=2"},
        {"prog --token a1b2c3d4 x", "prog --token [redacted] x"},
        {"X-Api-Key: a1b2", "X-Api-Key: [redacted]"},
        {"--token=abc", "--token=[redacted]"},
        {"password: swordfish\n", "password: [redacted]\n"},
        {"password: swordfish user: bob", "password: [redacted] user: bob"},
        {"token: a1b2 was refused", "token: [redacted] was refused"},
        {"secret => 'x'", "secret => '[redacted]'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_message(NULL, cases[i][0], cases[i][1]);
}

Test(heuristics, diagnostics_are_left_alone)
{
    static const char *const cases[] = {
        "the handshake lacks the key control_token",
        "{\"control_token\": null, \"secret\": \"\", \"tokens\": [], \"has_token\":true}",
        "cannot read /run/secret: No such file or directory",
        "invalid token: expected a digit",
        "Password: \nnext",
        "TOKEN= NEXT=1",
        "max_tokens=4096",
        "--token requires a value, as does --token-file name1234",
        "tokenizer.py:12: in Token::parse, token == 3",
        "http://host:8080/a@b ssh://git@host",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_message(NULL, cases[i], cases[i]);
}

Test(heuristics, a_masked_key_still_masks_its_value)
{
    struct secrets *secrets = secrets_new();
    secrets_add(secrets, BYTES("password"), NULL);
    expect_message(secrets, "password=other", "[redacted]=[redacted]");
    secrets_free(secrets);
}

Test(heuristics, key_names)
{
    cr_expect(secret_key_name("controlToken") && secret_key_name("DB_PASSWORD"));
    cr_expect_not(secret_key_name("sandbox_id") || secret_key_name(""));
}

/* Quadratic time would take many minutes on each. */
Test(heuristics, repetition_takes_linear_time, .timeout = DEADLINE_SECONDS)
{
    static const char *const units[] = {"token", "token:",  "token=,", "a://",
                                        ":\\",   "token:{", " "};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        AUTO_BUF text = {0};
        AUTO_BUF out = {0};
        while (text.length < 1 << 20)
            buf_add_text(&text, units[i]);
        mask_message(NULL, text.data, text.length, &out);
        cr_expect_gt(out.length, 0);
    }
}

/* The HTTP layer that all paid services share, by way of one listing. */
#include "tests/support/cloud.h"

#define LIST "custody sweep --remote daytona"
#define KEY "dtn_0123456789abcdef"
#define LISTINGS "map(select(.path == \"/sandbox\"))"

static void serve(const char *options)
{
    setenv("DAYTONA_API_URL", fake_cloud("listing", options), 1);
    setenv("DAYTONA_API_KEY", KEY, 1);
}

E2E(service, failures_that_may_pass_are_tried_again_no_sooner_than_asked)
{
    serve("");
    fake_faults("[{match: \"/sandbox\", times: 1, status: 429, "
                "  headers: {\"Retry-After-authenticated\": 2}},"
                " {match: \"/sandbox\", times: 1, status: 503},"
                " {match: \"/sandbox\", times: 1, drop: true}]");
    ok(LIST);
    /* Three failures, then one list for each of two roles. */
    cr_assert_str_eq(fake_requests(LISTINGS " | [length, .[1].at - .[0].at >= 2]"), "[5,true]");
    fake_faults("{match: \"/sandbox\", status: 429, headers: {\"Retry-After\": 3600}}");
    assert_has(exits(123, LIST).err, "try again in 360");
}

E2E(service, a_refusal_is_not_tried_again_and_its_words_arrive_masked_and_inert)
{
    serve("");
    for (int status = 401; status <= 403; status += 2) {
        fake_faults("{match: \"/sandbox\", status: %d, "
                    "body: {message: \"\\u001b[2Jno such key " KEY " \\(\"" KEY
                    "\" | @base64).\"}}",
                    status);
        const char *said = exits(123, LIST).err;
        assert_has(said, "no such key [redacted] [redacted]");
        assert_has(said, "DAYTONA_API_KEY");
        assert_lacks(said, "\033");
    }
    cr_assert_str_eq(fake_requests(LISTINGS " | length"), "2");
}

E2E(service, a_redirect_is_not_followed)
{
    serve("");
    fake_faults("{match: \"/sandbox\", status: 307, headers: {Location: \"\\(env.FAKE)/moved\"}}");
    assert_has(exits(123, LIST).err, "redirect");
    cr_assert_str_eq(fake_requests("any(.path == \"/moved\")"), "false");
}

E2E(service, replies_and_pages_are_bounded)
{
    serve("");
    fake_faults("{match: \"/sandbox\", status: 200, body: {items: [], x: (\"x\" * 17000000)}}");
    assert_has(exits(123, LIST).err, "too long");
    fake_faults("{match: \"/sandbox\", status: 200, body: {items: [], nextCursor: \"a&b\"}}");
    assert_has(exits(123, LIST).err, "last page");
    cr_assert_str_eq(fake_requests(".[-1].query.cursor"), "a&b");
    fake_faults("{match: \"/sandbox\", status: 200, body: \"welcome\"}");
    assert_has(exits(123, LIST).err, "lacks a list");
}

static void make_certificate(const char *name)
{
    ok("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=x "
       "-addext subjectAltName=%s -keyout key.pem -out ca.pem && cat key.pem ca.pem >both.pem",
       name);
}

E2E(service, tls_is_verified)
{
    make_certificate("IP:127.0.0.1");
    serve("--tls both.pem");
    assert_has(exits(123, LIST).err, "certificate");
    exits(123, "CURL_CA_BUNDLE=ca.pem DAYTONA_API_URL=${FAKE/127.0.0.1/localhost} " LIST);
    cr_assert_str_eq(fake_requests("length"), "0");
    ok("CURL_CA_BUNDLE=ca.pem " LIST);
    ok("CURL_CA_BUNDLE= SSL_CERT_FILE=ca.pem " LIST);
}

/* The name is never looked up: the proxy takes every connection to the fake. */
E2E(service, a_proxy_carries_https_and_plain_http_goes_nowhere)
{
    make_certificate("DNS:service.invalid");
    serve("--tls both.pem");
    setenv("all_proxy", job_first_line(start("exec tunnel-proxy ${FAKE##*:} 2>asked")), 1);
    ok("CURL_CA_BUNDLE=ca.pem HTTPS_PROXY=$all_proxy all_proxy= "
       "DAYTONA_API_URL=https://service.invalid " LIST);
    assert_has(read_file("asked"), "CONNECT service.invalid:443");
    assert_has(sh("DAYTONA_API_URL=http://service.invalid " LIST).err, "plain http");
    assert_lacks(read_file("asked"), KEY);
}

E2E(service, a_token_cannot_add_a_header)
{
    serve("");
    assert_has(sh("DAYTONA_API_KEY=$'" KEY "\\r\\nX-Other: 1' " LIST).err, "line end");
    cr_assert_str_eq(fake_requests("length"), "0");
}

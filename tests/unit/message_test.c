#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "bridge/docker/relay/label.h"
#include "bridge/docker/relay/route.h"
#include "bridge/http/message.h"

static int parse(const char *text, struct head *head)
{
    return head_parse_request(text, strlen(text), head);
}

Test(message, a_head_is_whole_only_with_its_empty_line)
{
    const char text[] = "POST /x HTTP/1.1\r\ncontent-LENGTH:  12 \r\n\r\nbody";
    struct head head = {0};
    for (size_t length = 0; length < sizeof text - 5; length++)
        cr_assert_eq(head_parse_request(text, length, &head), 0);
    cr_assert_eq(parse(text, &head), 1);
    cr_assert_eq(head.length, sizeof text - 5);
    cr_assert_eq(head.content_length, 12);
    cr_assert_str_eq(head.target, "/x");
    head_free(&head);
}

Test(message, a_request_that_could_be_framed_in_two_ways_is_refused)
{
    const char *const fields[] = {
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Content-Length: -1",
        "Content-Length : 1",
        "Transfer-Encoding: gzip",
        "A: b\r\n folded",
        "A: b\rContent-Length: 1",
    };
    struct head head = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        AUTO_FREE char *text = text_format("POST / HTTP/1.1\r\n%s\r\n\r\n", fields[i]);
        cr_assert_eq(parse(text, &head), -EPROTO, "%s", fields[i]);
    }
    cr_assert_eq(parse("PRI * HTTP/2.0\r\n\r\n", &head), -EPROTO);
    AUTO_FREE char *endless = text_format("GET /%*s", (int)HEAD_MAX_BYTES, "");
    cr_assert_eq(parse(endless, &head), -EFBIG);
    head_free(&head);
}

Test(message, chunks_give_the_same_payload_however_they_are_split)
{
    const char text[] = "3;x=1\r\nabc\r\nA\r\n0\r\n\r\n56789\r\n0\r\nTrailer: 1\r\n\r\nGET";
    const size_t length = sizeof text - 1;
    for (size_t split = 0; split <= length; split++) {
        struct body body = body_of_request(&(struct head){.is_chunked = true});
        AUTO_BUF payload = {0};
        ssize_t used = body_scan(&body, text, split, &payload);
        used += body_scan(&body, text + split, length - split, &payload);
        cr_assert_eq((size_t)used, length - 3);
        cr_assert_eq(body.state, BODY_DONE);
        cr_assert_str_eq(payload.data, "abc0\r\n\r\n56789");
    }
    struct body body = {BODY_CHUNK_START, 0};
    cr_assert_eq(body_scan(&body, "fffffffffffffffff\r\n", 19, NULL), -EPROTO);
}

Test(message, routes_are_read_as_an_engine_reads_them)
{
    const struct {
        const char *target;
        enum route_type type;
    } cases[] = {
        {"/v1.44/containers/create?name=x", ROUTE_CREATE},
        {"http://docker/networks/create", ROUTE_CREATE},
        {"//volumes/%63reate/", ROUTE_CREATE},
        {"/images/create?fromImage=http://x/volumes/create", ROUTE_OTHER},
        {"/containers/create/start", ROUTE_OTHER},
        {"/build?t=x&version=1", ROUTE_BUILD},
        {"/build?t=x&version=2", ROUTE_BUILDKIT},
        {"/v4.0.0/libpod/pods/create", ROUTE_FOREIGN_CREATE},
        {"/exec/abc/start", ROUTE_EXEC_START},
        {"/v1%", ROUTE_OTHER},
    };
    struct route route = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        route_find(&route, "POST", cases[i].target);
        cr_assert_eq(route.type, cases[i].type, "%s", cases[i].target);
    }
    route_free(&route);
}

Test(message, a_key_with_a_nul_is_not_taken_for_its_start)
{
    const char source[] = "{\"Labels\":{\"a\":\"b\"},\"Labels\\u0000\":1}";
    AUTO_JSON *object = NULL;
    AUTO_BUF out = {0};
    cr_assert_eq(json_parse(source, strlen(source), &object, NULL), 0);
    cr_assert_eq(label_body(source, object, "r", "q", &out, NULL), 0);
    cr_assert_str_eq(out.data, "{\"Labels\\u0000\":1,\"Labels\":{\"a\":\"b\",\"custody.run\":\"r\","
                               "\"custody.request\":\"q\"}}");
}

#include <criterion/criterion.h>
#include <string.h>

#include "teardown/kinds/docker/selector.h"

#define NAME(text) (&(struct selector){SELECTOR_NAME, text, text})
#define LABEL(text) (&(struct selector){SELECTOR_LABEL, text, text})

static struct json *parse(const char *text)
{
    struct json *document = NULL;
    struct error error;
    cr_assert_eq(json_parse(text, strlen(text), &document, &error), 0, "%s", error.text);
    return document;
}

static void expect_refused(const struct selector *selector, const char *why)
{
    struct error error = {0};
    cr_expect_lt(selector_check(selector, true, &error), 0, "%s", selector->template);
    cr_expect(strstr(error.text, why), "%s", error.text);
    cr_expect(
        strstr(error.text, selector->type == SELECTOR_NAME ? "--docker-name" : "--docker-label"));
}

static void expect_text(char *actual, const char *expected)
{
    cr_expect_str_eq(actual ? actual : "(none)", expected ? expected : "(none)");
    free(actual);
}

static void expect_filled(const struct selector *selector, const char *handshake,
                          const char *expected)
{
    AUTO_JSON *fields = parse(handshake);
    expect_text(selector_fill(selector, "r1", fields), expected);
}

static bool matches(const struct selector *selector, enum docker_type type, const char *text)
{
    AUTO_JSON *object = parse(text);
    return selector_matches(selector, type, object);
}

Test(docker_selector, empty_and_malformed_ones_are_refused)
{
    expect_refused(NAME(""), "empty");
    expect_refused(NAME("agent-*"), "exact name");
    expect_refused(NAME("-a"), "exact name");
    expect_refused(NAME("a{"), "brace");
    expect_refused(NAME("a{}"), "brace");
    expect_refused(NAME("a}"), "brace");
    expect_refused(LABEL(""), "empty");
    expect_refused(LABEL("key"), "KEY=VALUE");
    expect_refused(LABEL("key="), "KEY=VALUE");
    expect_refused(LABEL("=value"), "KEY=VALUE");
    expect_refused(LABEL("{whole}"), "KEY=VALUE");
    expect_refused(LABEL("key=\xff"), "UTF-8");
}

Test(docker_selector, a_key_needs_a_handshake_and_the_run_does_not)
{
    cr_expect_eq(selector_check(NAME("a-{run}"), false, NULL), 0);
    cr_expect_eq(selector_check(LABEL("k={{id}}"), false, NULL), 0);
    cr_expect_eq(selector_check(NAME("{id}"), true, NULL), 0);
    cr_expect_lt(selector_check(NAME("{id}"), false, NULL), 0);
}

Test(docker_selector, strings_and_numbers_fill_it_in)
{
    expect_filled(NAME("a-{run}-{id}-{n}"), "{\"id\":\"x\",\"n\":12}", "a-r1-x-12");
    expect_filled(NAME("{run}"), "{\"run\":\"other\"}", "r1");
    expect_filled(LABEL("k={{{id}}}"), "{\"id\":\"{run}=\"}", "k={{run}=}");
}

Test(docker_selector, other_values_leave_it_unfilled)
{
    static const char *const handshakes[] = {
        "{}",           "{\"id\":\"\"}",          "{\"id\":null}", "{\"id\":true}",
        "{\"id\":[1]}", "{\"id\":\"a\\u0000b\"}",
    };
    for (size_t i = 0; i < COUNT_OF(handshakes); i++)
        expect_filled(LABEL("k={id}"), handshakes[i], NULL);
    expect_filled(LABEL("{id}=v"), "{\"id\":\"other=label\"}", NULL);
}

Test(docker_selector, the_widest_filter_stops_at_the_first_key)
{
    expect_text(selector_widest_filter(NAME("a-{run}-{id}-z"), "r1"), "a-r1-");
    expect_text(selector_widest_filter(NAME("{id}"), "r1"), NULL);
    expect_text(selector_widest_filter(LABEL("k=v"), "r1"), "k=v");
    expect_text(selector_widest_filter(LABEL("k=v{id}"), "r1"), "k");
    expect_text(selector_widest_filter(LABEL("k{id}=v"), "r1"), NULL);
}

Test(docker_selector, a_name_matches_one_container_exactly)
{
    cr_expect(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Names\":[\"/web/db\",\"/a.b\"]}"));
    cr_expect(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Name\":\"/a.b\"}"));
    cr_expect_not(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Names\":[\"/aXb\"]}"));
    cr_expect_not(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Names\":[\"/a.b2\"]}"));
    cr_expect_not(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Names\":[\"/web/a.b\"]}"));
    cr_expect_not(matches(NAME("a.b"), DOCKER_CONTAINER, "{\"Names\":null}"));
    cr_expect_not(matches(NAME("a.b"), DOCKER_VOLUME, "{\"Name\":\"a.b\"}"));
    cr_expect_not(selector_applies(NAME("a b"), DOCKER_CONTAINER));
}

Test(docker_selector, a_label_matches_by_key_and_value)
{
    cr_expect(matches(LABEL("k=a=b"), DOCKER_NETWORK, "{\"Labels\":{\"k\":\"a=b\"}}"));
    cr_expect(matches(LABEL("k=v"), DOCKER_CONTAINER, "{\"Config\":{\"Labels\":{\"k\":\"v\"}}}"));
    cr_expect_not(matches(LABEL("k=v"), DOCKER_VOLUME, "{\"Labels\":{\"k\":\"v2\"}}"));
    cr_expect_not(matches(LABEL("k*=v"), DOCKER_VOLUME, "{\"Labels\":{\"key\":\"v\"}}"));
    cr_expect_not(matches(LABEL("k=v"), DOCKER_VOLUME, "{\"Labels\":null}"));
}

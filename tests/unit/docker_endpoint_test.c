#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "bridge/docker/sha256.h"
#include "bridge/docker/version.h"
#include "bridge/http/transfer.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"

static char home[] = "/tmp/custody-unit.XXXXXX";
static struct docker_endpoint endpoint;
static struct error error;

static void enter_empty_home(void)
{
    static const char *const variables[] = {
        "DOCKER_HOST",       "DOCKER_CONTEXT",   "DOCKER_CONFIG",      "DOCKER_TLS",
        "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_API_VERSION",
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    cr_assert(mkdtemp(home) && chdir(home) == 0);
    setenv("HOME", home, 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void leave_home(void)
{
    docker_endpoint_free(&endpoint);
    nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(docker_endpoint, .init = enter_empty_home, .fini = leave_home);

static void put_file(const char *path, const char *contents)
{
    AUTO_FREE char *parent = path_parent(path);
    cr_assert_eq(file_make_directories(parent, PRIVATE_FILE), 0);
    cr_assert_eq(file_replace(path, contents, strlen(contents), PRIVATE_FILE), 0);
}

static void put_context_file(const char *name, const char *tree, const char *file,
                             const char *contents)
{
    AUTO_FREE char *digest = sha256_hex(name);
    AUTO_FREE char *path = text_format(".docker/contexts/%s/%s/%s", tree, digest, file);
    put_file(path, contents);
}

static void put_context(const char *name, const char *host)
{
    AUTO_FREE char *meta = text_format("{\"Endpoints\":{\"docker\":{\"Host\":\"%s\"}}}", host);
    put_context_file(name, "meta", "meta.json", meta);
}

static int discover(void)
{
    docker_endpoint_free(&endpoint);
    return docker_discover(&endpoint, &error);
}

static void expect_host(const char *host)
{
    cr_assert_eq(discover(), 0, "%s", error.text);
    cr_expect_str_eq(endpoint.host, host);
}

static void expect_refusal(const char *words)
{
    cr_assert_lt(discover(), 0, "found %s", endpoint.host);
    cr_expect(strstr(error.text, words), "%s", error.text);
}

static void expect_in_home(const char *path, const char *relative)
{
    cr_assert(path && text_after(path, home));
    cr_expect_str_eq(text_after(path, home), relative);
}

Test(docker_endpoint, each_source_outranks_the_one_before)
{
    put_context("current", "unix:///current.sock");
    put_context("named", "unix:///named.sock");
    expect_host(DOCKER_DEFAULT_HOST);
    put_file(".docker/config.json", "{\"currentContext\":\"current\"}");
    expect_host("unix:///current.sock");
    setenv("DOCKER_CONTEXT", "default", 1);
    expect_host(DOCKER_DEFAULT_HOST);
    setenv("DOCKER_CONTEXT", "named", 1);
    setenv("DOCKER_HOST", "", 1);
    expect_host("unix:///named.sock");
    setenv("DOCKER_HOST", "unix:///host.sock", 1);
    expect_host("unix:///host.sock");
}

Test(docker_endpoint, docker_config_replaces_the_home_folder)
{
    put_context("current", "unix:///current.sock");
    put_file(".docker/config.json", "{\"currentContext\":\"current\"}");
    setenv("DOCKER_CONFIG", "other", 1);
    expect_host(DOCKER_DEFAULT_HOST);
    cr_assert_eq(rename(".docker", "other"), 0);
    expect_host("unix:///current.sock");
}

Test(docker_endpoint, addresses_are_completed)
{
    static const char *const cases[][2] = {
        {"tcp://box", "tcp://box:2375"},     {"box:99", "tcp://box:99"},
        {"tcp://:99", "tcp://localhost:99"}, {" tcp://[::1]:99/api/\n", "tcp://[::1]:99/api"},
        {"unix://", DOCKER_DEFAULT_HOST},    {"/a b.sock", "unix:///a b.sock"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("DOCKER_HOST", cases[i][0], 1);
        expect_host(cases[i][1]);
    }
    setenv("DOCKER_HOST", "unix://relative.sock", 1);
    cr_assert_eq(discover(), 0);
    expect_in_home(docker_endpoint_socket(&endpoint), "/relative.sock");
    cr_expect(docker_endpoint_absent(&endpoint));
}

Test(docker_endpoint, nonsense_is_refused)
{
    static const char *const hosts[] = {"http://box",      "fd://",       "tcp://box:0",
                                        "tcp://box:70000", "tcp://a b",   "tcp://box:x",
                                        "tcp://[::1",      "tcp://box/?x"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        setenv("DOCKER_HOST", hosts[i], 1);
        expect_refusal("DOCKER_HOST");
    }
}

Test(docker_endpoint, ssh_takes_no_tls_settings)
{
    setenv("DOCKER_HOST", "ssh://me@box", 1);
    setenv("DOCKER_TLS_VERIFY", "1", 1);
    expect_host("ssh://me@box");
    cr_expect_not(endpoint.use_tls);
}

Test(docker_endpoint, a_context_that_cannot_be_used_is_not_passed_over)
{
    setenv("DOCKER_CONTEXT", "lost", 1);
    expect_refusal("docker context ls");
    put_context_file("lost", "meta", "meta.json", "{");
    expect_refusal("meta.json");
    put_context_file("lost", "meta", "meta.json", "{}");
    expect_refusal("names no engine");
    cr_expect_null(endpoint.host);
}

Test(docker_endpoint, a_broken_config_matters_only_if_it_names_a_context)
{
    put_file(".docker/config.json", "{\"auths\":");
    expect_host(DOCKER_DEFAULT_HOST);
    put_file(".docker/config.json", "{\"currentContext\":\"a\",");
    expect_refusal("config.json");
}

Test(docker_endpoint, tls_follows_the_variables)
{
    put_file("certs/cert.pem", "");
    setenv("DOCKER_HOST", "tcp://box:1", 1);
    setenv("DOCKER_CERT_PATH", "certs", 1);
    cr_expect(discover() == 0 && !endpoint.use_tls);
    setenv("DOCKER_TLS", "1", 1);
    cr_expect(discover() == 0 && endpoint.use_tls && endpoint.tls.skip_verify);
    setenv("DOCKER_TLS_VERIFY", "0", 1);
    cr_expect(discover() == 0 && endpoint.use_tls && !endpoint.tls.skip_verify);
    expect_in_home(endpoint.tls.authority, "/certs/ca.pem");
    expect_in_home(endpoint.tls.certificate, "/certs/cert.pem");
    setenv("DOCKER_HOST", "unix:///a.sock", 1);
    cr_expect(discover() == 0 && !endpoint.use_tls);
}

Test(docker_endpoint, a_context_has_its_own_tls)
{
    put_context("far", "tcp://box:1");
    setenv("DOCKER_CONTEXT", "far", 1);
    setenv("DOCKER_TLS_VERIFY", "1", 1);
    cr_expect(discover() == 0 && !endpoint.use_tls);
    put_context_file("far", "tls", "docker/ca.pem", "");
    cr_expect(discover() == 0 && endpoint.use_tls && !endpoint.tls.skip_verify);
    cr_expect(strstr(endpoint.tls.authority, "/docker/ca.pem"));
}

Test(docker_endpoint, a_command_names_any_engine_but_the_default)
{
    AUTO_BUF command = {0};
    cr_assert_eq(discover(), 0);
    docker_endpoint_command(&endpoint, &command);
    cr_expect_str_eq(command.data, "docker");
    setenv("DOCKER_HOST", "unix:///a b", 1);
    cr_assert_eq(discover(), 0);
    buf_resize(&command, 0);
    docker_endpoint_command(&endpoint, &command);
    cr_expect_str_eq(command.data, "docker -H 'unix:///a b'");
}

Test(docker_endpoint, versions_are_compared_as_numbers)
{
    cr_expect_str_eq(docker_version_agree("1.9"), "1.9");
    cr_expect_str_eq(docker_version_agree("1.100"), DOCKER_API_NEWEST);
    cr_expect_null(docker_version_agree("1.41/../x"));
    setenv("DOCKER_API_VERSION", "v1.40", 1);
    cr_assert_eq(discover(), 0);
    cr_expect_str_eq(endpoint.api_version, "1.40");
    setenv("DOCKER_API_VERSION", "latest", 1);
    expect_refusal("DOCKER_API_VERSION");
}

Test(docker_endpoint, sha256_gives_the_published_digests)
{
    AUTO_FREE char *one = sha256_hex("abc");
    AUTO_FREE char *two = sha256_hex("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq");
    cr_expect_str_eq(one, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    cr_expect_str_eq(two, "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

Test(docker_endpoint, loopback_is_known_in_all_its_spellings)
{
    static const char *const local[] = {"http://LocalHost:1/", "https://127.9.9.9",
                                        "http://[::1]:1",      "http://u:p@127.1/",
                                        "http://a.localhost",  "http://0.0.0.0:1"};
    for (size_t i = 0; i < COUNT_OF(local); i++)
        cr_expect(url_is_local(local[i]), "%s", local[i]);
    cr_expect_not(url_is_local("http://localhost.example/"));
    cr_expect_not(url_is_local("http://localhost@example/"));
    cr_expect_not(url_is_local("http://example/@localhost"));
}

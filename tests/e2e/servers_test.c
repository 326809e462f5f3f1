/* Redis, PostgreSQL and nginx as the distribution ships them, alone and as a stack. */
#include <unistd.h>

#include "tests/support/harness.h"

/* A stop that waited for the grace would outlast the test's deadline. */
#define HELPER "custody helper --receipt r.json --fail-on-leak --grace 10m --free-port PORT "

#define REDIS "redis-server --bind 127.0.0.1 --port {PORT} --pidfile redis.pid"
#define POSTGRES "postgres -D db/data -h 127.0.0.1 -p {PORT} -k '' -F"
#define IS_POSTGRES_READY "cmd=pg_isready -h 127.0.0.1 -p {PORT}"
#define QUERY "psql -XAt -h 127.0.0.1 -U postgres -c \"select 6 * 7\" -p "

static void need_servers(void)
{
    const char *postgres = sh("printf %%s $(ls -dv /usr/lib/postgresql/*/bin | tail -n 1)").out;
    setenv("PATH", text("%s:%s:/usr/sbin", postgres, getenv("PATH")), 1);
    require("command -v redis-server && command -v initdb && command -v nginx",
            "Redis, PostgreSQL or nginx is not installed");
}

/* PostgreSQL refuses to run as root. Returns the user to run it as, or NULL for this one. */
static const char *make_database(void)
{
    bool is_root = geteuid() == 0;
    ok("mkdir db && %s initdb -D db/data -U postgres -A trust --no-sync --no-locale",
       is_root ? "chmod a+x . .. && chown nobody db && custody run --user nobody --" : "");
    return is_root ? "nobody" : NULL;
}

/* `sh start-nginx PORT [OPTION...]` daemonises unless an option says otherwise. */
static void write_nginx_script(void)
{
    write_file("start-nginx", "cat >nginx.conf <<END\n"
                              "pid nginx.pid;\n"
                              "events {}\n"
                              "http {\n"
                              "  access_log off;\n"
                              "  client_body_temp_path temp; proxy_temp_path temp;\n"
                              "  fastcgi_temp_path temp; uwsgi_temp_path temp;\n"
                              "  scgi_temp_path temp;\n"
                              "  server { listen 127.0.0.1:$1; return 200 \"hello$GREETING\"; }\n"
                              "}\n"
                              "END\n"
                              "shift\n"
                              "exec nginx -p \"$PWD\" -c nginx.conf -e stderr \"$@\"\n");
}

/* Each of these servers removes its pid file when it shuts down in good order. */
static void assert_shut_down(void)
{
    cr_assert_str_empty(output("find . -name '*.pid'"));
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

static void assert_serves(const char *arguments, const char *answer)
{
    struct outcome run = ok(HELPER "%s", arguments);
    cr_assert_str_eq(run.out, answer);
    cr_assert_str_empty(run.err);
    assert_shut_down();
}

E2E_BOTH(servers, redis)
{
    need_servers();
    static const char *const ways[][2] = {
        {"port={PORT}", ""},
        {"'log=Ready to accept'", ""},
        {"notify", "--supervised systemd"},
        {"listen", "--daemonize yes"},
    };
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        assert_serves(text("--ready %s --exec 'redis-cli -p $CUSTODY_HANDSHAKE_PORT ping && "
                           "grep -x $CUSTODY_HANDSHAKE_PID redis.pid | wc -l' -- " REDIS " %s",
                           ways[i][0], ways[i][1]),
                      "PONG\n1\n");
    assert_has(exits(122, HELPER "--ready listen -- " REDIS " --no-such-setting 1").err,
               "Bad directive");
}

E2E_BOTH(servers, nginx)
{
    need_servers();
    write_nginx_script();
    static const char *const ways[][2] = {
        {"listen", ""},
        {"url=http://127.0.0.1:{PORT}/", "-g 'daemon off;'"},
    };
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        assert_serves(text("--ready %s --exec 'curl -fsS --noproxy \"*\" $CUSTODY_HANDSHAKE_URL && "
                           "grep -cx $CUSTODY_HANDSHAKE_PID nginx.pid' -- sh start-nginx {PORT} %s",
                           ways[i][0], ways[i][1]),
                      "hello1\n");
}

static void write_stack(const char *user)
{
    write_nginx_script();
    write_file("services.yaml", text("x-server: &server {free-port: PORT, grace: 10m}\n"
                                     "services:\n"
                                     "  db:\n"
                                     "    <<: *server\n"
                                     "    command: " POSTGRES "\n"
                                     "    ready: " IS_POSTGRES_READY "\n"
                                     "    %s%s\n"
                                     "  cache:\n"
                                     "    <<: *server\n"
                                     "    command: " REDIS "\n"
                                     "    ready: port={PORT}\n"
                                     "  web:\n"
                                     "    <<: *server\n"
                                     "    after: [db, cache]\n"
                                     "    env: {GREETING: ' {db.port}'}\n"
                                     "    command: sh start-nginx {PORT}\n"
                                     "    ready: url=http://127.0.0.1:{PORT}/\n",
                                     user ? "user: " : "", user ? user : ""));
}

/* One test, because making a database is slow. */
E2E_BOTH(servers, postgres_alone_and_in_a_stack)
{
    need_servers();
    const char *user = make_database();
    const char *client =
        text("%s%s --exec '" QUERY "$PORT'", user ? "--user " : "", user ? user : "");
    assert_serves(text("%s --ready '" IS_POSTGRES_READY "' -- " POSTGRES, client), "42\n");
    assert_serves(text("%s --ready port={PORT} --ready '" IS_POSTGRES_READY "' -- "
                       "pg_ctl start -D db/data -o '-h 127.0.0.1 -p {PORT} -k \"\" -F'",
                       client),
                  "42\n");

    write_stack(user);
    struct outcome run =
        ok("custody stack services.yaml --receipt r.json --fail-on-leak --exec '" QUERY
           "$CUSTODY_DB_PORT && redis-cli -p $CUSTODY_CACHE_PORT ping && "
           "curl -fsS --noproxy \"*\" $CUSTODY_WEB_URL | grep -cx \"hello $CUSTODY_DB_PORT\"'");
    cr_assert_str_eq(run.out, "42\nPONG\n1\n");
    assert_shut_down();

    run = exits(1, "custody stack services.yaml --receipt r.json --exec "
                   "'redis-cli -p $CUSTODY_CACHE_PORT shutdown nosave; exec sleep 1000'");
    assert_has(run.err, "cache");
    assert_shut_down();
}

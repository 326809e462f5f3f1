#include "bridge/http/transfer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "helper/base/fd.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define HEADERS_LIMIT (256 * 1024)

static const char *find_host(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *user_end = memrchr(host, '@', strcspn(host, "/?#"));
    return user_end ? user_end + 1 : host;
}

char *url_host(const char *url)
{
    const char *host = find_host(url);
    if (*host == '[')
        return text_copy_bytes(host + 1, strcspn(host + 1, "]%"));
    return text_copy_bytes(host, strcspn(host, ":/?#"));
}

int url_port(const char *url)
{
    const char *host = find_host(url);
    AUTO_FREE char *address = text_copy_bytes(host, strcspn(host, "/?#"));
    const char *colon = strchr(address + (*address == '[' ? strcspn(address, "]") : 0), ':');
    if (!colon)
        return text_after(url, "https://") ? 443 : 80;
    int64_t port;
    return parse_number(colon + 1, 1, UINT16_MAX, &port) ? (int)port : -EINVAL;
}

char *url_origin(const char *url)
{
    const char *host = find_host(url);
    return text_format("%.*s://%.*s", (int)strcspn(url, ":"), url, (int)strcspn(host, "/?#"), host);
}

bool url_is_local(const char *url)
{
    AUTO_FREE char *host = url_host(url);
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_aton(host, &v4))
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET || v4.s_addr == INADDR_ANY;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
               (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
    const char *last_dot = strrchr(host, '.');
    return strcasecmp(last_dot ? last_dot + 1 : host, "localhost") == 0;
}

static size_t collect(struct transfer *transfer, struct buf *into, size_t limit, const char *bytes,
                      size_t length)
{
    if (length > limit - into->length) {
        transfer->too_long = true;
        return 0;
    }
    buf_add(into, bytes, length);
    return length;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    return collect(transfer, &transfer->exchange->headers, HEADERS_LIMIT, bytes, size * count);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct http_exchange *exchange = transfer->exchange;
    const struct http_request *request = &exchange->request;
    long status = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (request->receive && status / 100 == 2) {
        transfer->declined = !request->receive(request->context, bytes, size * count);
        return transfer->declined ? 0 : size * count;
    }
    return collect(transfer, &exchange->body, exchange->request.reply_limit, bytes, size * count);
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int on_request(void *context, char *far_address, char *near_address, int far_port,
                      int near_port)
{
    (void)near_port;
    struct transfer *transfer = context;
    transfer->exchange->was_sent = true;
    bool is_local = text_equal(far_address, near_address) || text_after(far_address, "127.");
    transfer->exchange->local_port = is_local ? far_port : 0;
    return CURL_PREREQFUNC_OK;
}

static void set_behaviour(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    libcurl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    libcurl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl.easy_setopt(easy, CURLOPT_USERAGENT, HTTP_AGENT);
    libcurl.easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->message);
    libcurl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    libcurl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    libcurl.easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    libcurl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    libcurl.easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    transfer->announces_request =
        libcurl.easy_setopt(easy, CURLOPT_PREREQDATA, transfer) == CURLE_OK &&
        libcurl.easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request) == CURLE_OK;
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise giving up waits for a name look-up that hangs. */
    libcurl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static void set_message(struct transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;
    if (request->body) {
        libcurl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        libcurl.easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    }
    libcurl.easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->is_unrepeatable);
    libcurl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (strcmp(request->method, "HEAD") == 0)
        libcurl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
    transfer->headers = libcurl.slist_append(NULL, "Expect:");
    for (const char *const *header = request->headers; header && *header; header++)
        transfer->headers = libcurl.slist_append(transfer->headers, *header);
    libcurl.easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
}

/* Text goes through a file in memory, since only some builds of libcurl take it directly. */
static bool set_pem(struct transfer *transfer, CURLoption option, const char *pem, bool is_inline)
{
    if (!pem)
        return true;
    if (!is_inline)
        return libcurl.easy_setopt(transfer->easy, option, pem) == CURLE_OK;
    int fd = memfd_create("pem", MFD_CLOEXEC);
    transfer->pem_files[transfer->pem_count++] = fd;
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);
    return fd >= 0 && fd_write_all(fd, pem, strlen(pem)) == 0 &&
           libcurl.easy_setopt(transfer->easy, option, path) == CURLE_OK;
}

static CURLcode set_tls(struct transfer *transfer, const struct http_tls *tls)
{
    CURL *easy = transfer->easy;
    if (!set_pem(transfer, CURLOPT_CAINFO, tls->authority, tls->is_inline) ||
        !set_pem(transfer, CURLOPT_SSLCERT, tls->certificate, tls->is_inline) ||
        !set_pem(transfer, CURLOPT_SSLKEY, tls->key, tls->is_inline))
        return CURLE_SSL_CERTPROBLEM;
    if (tls->authority)
        libcurl.easy_setopt(easy, CURLOPT_CAPATH, (char *)NULL);
    /* With none, an encrypted key makes OpenSSL ask the terminal, and wait. */
    libcurl.easy_setopt(easy, CURLOPT_KEYPASSWD, "");
    libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, tls->skip_verify ? 0L : 1L);
    libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, tls->skip_verify ? 0L : 2L);
    return CURLE_OK;
}

/* libcurl checks a certificate against the URL's host, so the name has to stand there. */
static CURLcode set_url(struct transfer *transfer, const struct http_request *request)
{
    const char *name = request->tls ? request->tls->server_name : NULL;
    if (!name || !text_after(request->url, "https://"))
        return libcurl.easy_setopt(transfer->easy, CURLOPT_URL, request->url);
    const char *address = find_host(request->url);
    AUTO_FREE char *host = url_host(request->url);
    AUTO_FREE char *url = text_format("https://%s%s", name, address + strcspn(address, "/?#"));
    AUTO_FREE char *detour =
        text_format(strchr(host, ':') ? "::[%s]:%d" : "::%s:%d", host, url_port(request->url));
    transfer->detour = libcurl.slist_append(NULL, detour);
    CURLcode code = transfer->detour
                        ? libcurl.easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, transfer->detour)
                        : CURLE_OUT_OF_MEMORY;
    return code == CURLE_OK ? libcurl.easy_setopt(transfer->easy, CURLOPT_URL, url) : code;
}

/* These options decide who is asked, so none of them may fail unnoticed. */
static CURLcode set_destination(struct transfer *transfer, const struct http_request *request)
{
    CURL *easy = transfer->easy;
    if (strncmp(request->url, "http://", 7) != 0 && strncmp(request->url, "https://", 8) != 0)
        return CURLE_UNSUPPORTED_PROTOCOL;
    CURLcode code = set_url(transfer, request);
    if (code == CURLE_OK && request->unix_socket)
        code = libcurl.easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request->unix_socket);
    if (code == CURLE_OK && (request->unix_socket || url_is_local(request->url)))
        code = libcurl.easy_setopt(easy, CURLOPT_PROXY, "");
    if (code == CURLE_OK && request->proxy)
        code = libcurl.easy_setopt(easy, CURLOPT_PROXY, request->proxy);
    if (code == CURLE_OK && request->proxy)
        code = libcurl.easy_setopt(easy, CURLOPT_NOPROXY, "");
    return code == CURLE_OK && request->tls ? set_tls(transfer, request->tls) : code;
}

int transfer_open(struct transfer *transfer, struct http_exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    exchange->was_sent = false;
    *transfer = (struct transfer){.easy = libcurl.easy_init(), .exchange = exchange};
    CURLcode code = transfer->easy ? set_destination(transfer, request) : CURLE_FAILED_INIT;
    if (code != CURLE_OK) {
        transfer_close(transfer);
        return error_set(&exchange->problem, EINVAL, "%s", libcurl.easy_strerror(code));
    }
    set_behaviour(transfer);
    set_message(transfer, request);
    return 0;
}

static int explain(struct transfer *transfer, CURLcode code, struct error *problem)
{
    long cause = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &cause);
    if (transfer->too_long)
        return error_set(problem, EFBIG, "the reply is too long");
    if (transfer->declined)
        return error_set(problem, ECANCELED, "the rest of the reply was not wanted");
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        transfer->exchange->is_untrusted = true;
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(problem, ETIMEDOUT, "no reply in time");
    if (code == CURLE_COULDNT_CONNECT && cause > 0)
        return error_set(problem, (int)cause, "%s", strerror((int)cause));
    return error_set(problem, code == CURLE_COULDNT_CONNECT ? ECONNREFUSED : EPROTO, "%s",
                     transfer->message[0] ? transfer->message : libcurl.easy_strerror(code));
}

void transfer_conclude(struct transfer *transfer, CURLcode code)
{
    struct http_exchange *exchange = transfer->exchange;
    long status = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    exchange->status = code == CURLE_OK ? (int)status : 0;
    exchange->result = code == CURLE_OK ? 0 : explain(transfer, code, &exchange->problem);
}

void transfer_close(struct transfer *transfer)
{
    if (!transfer->easy)
        return;
    /* Only for libcurl before 7.80. In 8.7 this size is 0 for a request that was sent. */
    if (!transfer->announces_request) {
        long sent = 1;
        libcurl.easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
        transfer->exchange->was_sent = sent > 0;
    }
    libcurl.easy_cleanup(transfer->easy);
    libcurl.slist_free_all(transfer->headers);
    libcurl.slist_free_all(transfer->detour);
    for (size_t i = 0; i < transfer->pem_count; i++)
        fd_close(&transfer->pem_files[i]);
    *transfer = (struct transfer){0};
}

/* One exchange in libcurl's terms: the options going in, and the outcome coming back. */
#pragma once

#include "bridge/http/curl.h"
#include "bridge/http/http.h"

struct transfer {
    CURL *easy; /* NULL while it is not in use */
    struct http_exchange *exchange;
    struct curl_slist *headers;
    struct curl_slist *detour; /* from the name in the certificate to the real host */
    int pem_files[3];
    size_t pem_count;
    bool too_long;
    bool declined;
    bool announces_request; /* this libcurl calls back before it sends */
    char message[CURL_ERROR_SIZE];
};

/* `transfer` must stay where it is until closed. On failure it is closed already. */
int transfer_open(struct transfer *transfer, struct http_exchange *exchange);

/* Stores in the exchange how it went. */
void transfer_conclude(struct transfer *transfer, CURLcode code);

void transfer_close(struct transfer *transfer);

/* Whether the URL's host is this machine, which a proxy would take to mean itself. */
bool url_is_local(const char *url);

/* To be freed. */
char *url_host(const char *url);

/* The port that it names, or else its scheme's; or -EINVAL. */
int url_port(const char *url);

/* The scheme, host and port alone, to be freed. */
char *url_origin(const char *url);

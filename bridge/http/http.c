#include "bridge/http/http.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "bridge/http/transfer.h"

struct work {
    struct http_batch *batch;
    CURLM *multi;
    struct transfer *slots;
    size_t slot_count;
    size_t started;
    size_t ended;
};

static void report(struct work *work, struct http_exchange *exchange)
{
    work->ended++;
    if (work->batch->finished)
        work->batch->finished(work->batch, (size_t)(exchange - work->batch->exchanges));
}

static void retire(struct work *work, struct transfer *slot)
{
    struct http_exchange *exchange = slot->exchange;
    libcurl.multi_remove_handle(work->multi, slot->easy);
    transfer_close(slot);
    report(work, exchange);
}

static void start_next(struct work *work, struct transfer *slot)
{
    struct http_exchange *exchange = &work->batch->exchanges[work->started++];
    exchange->result = transfer_open(slot, exchange);
    if (exchange->result < 0) {
        report(work, exchange);
    } else if (libcurl.multi_add_handle(work->multi, slot->easy) != CURLM_OK) {
        transfer_conclude(slot, CURLE_FAILED_INIT);
        retire(work, slot);
    }
}

static void fill_slots(struct work *work)
{
    for (size_t i = 0; i < work->slot_count; i++)
        while (!work->slots[i].easy && work->started < work->batch->count)
            start_next(work, &work->slots[i]);
}

static void retire_finished(struct work *work)
{
    int queued;
    for (CURLMsg *message; (message = libcurl.multi_info_read(work->multi, &queued));) {
        struct transfer *slot = work->slots;
        while (slot->easy != message->easy_handle)
            slot++;
        transfer_conclude(slot, message->data.result);
        retire(work, slot);
    }
}

static int drive(struct work *work, struct error *error)
{
    while (work->ended < work->batch->count) {
        if (clock_now() >= work->batch->deadline)
            return error_set(error, ETIMEDOUT, "no reply in time");
        size_t ended_before = work->ended;
        int running;
        fill_slots(work);
        CURLMcode code = libcurl.multi_perform(work->multi, &running);
        retire_finished(work);
        int result = work->batch->connected ? work->batch->connected(work->batch, error) : 0;
        if (result < 0)
            return result;
        struct curl_waitfd interrupt = {.events = CURL_WAIT_POLLIN};
        interrupt.fd = work->batch->interrupt ? *work->batch->interrupt : -1;
        int timeout = clock_poll_timeout(usec_min(work->batch->deadline, clock_after(60 * SECOND)));
        if (code == CURLM_OK && work->ended == ended_before)
            code = libcurl.multi_poll(work->multi, &interrupt, interrupt.fd >= 0, timeout, NULL);
        if (interrupt.revents)
            return error_set(error, EINTR, "the run is ending");
        if (code != CURLM_OK)
            return error_set(error, EIO, "libcurl failed with code %d", (int)code);
    }
    return 0;
}

static void fail_the_rest(struct work *work, int result, const struct error *problem)
{
    for (size_t i = 0; i < work->slot_count; i++) {
        struct transfer *slot = &work->slots[i];
        if (!slot->easy)
            continue;
        slot->exchange->result = result;
        slot->exchange->problem = *problem;
        retire(work, slot);
    }
    while (work->started < work->batch->count) {
        struct http_exchange *exchange = &work->batch->exchanges[work->started++];
        exchange->result = result;
        exchange->problem = *problem;
        report(work, exchange);
    }
}

void http_call_all(struct http_batch *batch)
{
    if (batch->count == 0)
        return;
    struct work work = {.batch = batch, .slot_count = batch->parallel ? batch->parallel : 1};
    work.slots = memory_new(work.slot_count * sizeof *work.slots);
    struct error problem;
    int result = libcurl_load(&problem);
    struct http_pool own = {0};
    struct http_pool *pool = batch->pool ? batch->pool : &own;
    if (result == 0 && !pool->connections)
        pool->connections = libcurl.multi_init();
    work.multi = pool->connections;
    if (result == 0 && !work.multi)
        result = error_set(&problem, ENOMEM, "libcurl is out of memory or descriptors");
    if (result == 0)
        result = drive(&work, &problem);
    if (result < 0)
        fail_the_rest(&work, result, &problem);
    http_pool_close(&own);
    free(work.slots);
}

void http_pool_close(struct http_pool *pool)
{
    if (pool->connections)
        libcurl.multi_cleanup(pool->connections);
    pool->connections = NULL;
}

char *http_header(const struct http_exchange *exchange, const char *name)
{
    size_t name_length = strlen(name);
    for (const char *line = buf_text(&exchange->headers); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, name_length) != 0 || line[name_length] != ':')
            continue;
        const char *value = line + name_length + 1;
        value += strspn(value, " \t");
        size_t length = strcspn(value, "\r\n");
        while (length > 0 && strchr(" \t", value[length - 1]))
            length--;
        return text_copy_bytes(value, length);
    }
    return NULL;
}

void http_exchange_free(struct http_exchange *exchange)
{
    buf_free(&exchange->headers);
    buf_free(&exchange->body);
}

/*
 * One request, with its retries. It runs on libcurl's multi interface, so that the wait is ours:
 * it can be cancelled, and time spent in the caller's sink is not taken for the daemon's silence.
 */
#include "client/lib/send.h"

#include <poll.h>
#include <stdio.h>

#include "client/lib/local/direct.h"
#include "proto/timestamp.h"

enum { TICK_MS = 100, FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 1000, RESPONSE_LIMIT = 1 << 30 };

static long http_status(struct lookup_client *client)
{
    long status = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

enum lookup_status client_check_cancelled(struct lookup_client *client)
{
    if (client->options.cancelled && client->options.cancelled(client->options.context))
        return client_fail(client, LOOKUP_CANCELLED, "cancelled");
    return LOOKUP_OK;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    struct send_attempt *attempt = context;
    struct lookup_client *client = attempt->client;
    const struct lookup_request *request = attempt->request;
    if (request->sink && http_status(client) / 100 == 2) {
        attempt->streamed += size;
        if (!request->sink(request->context, (struct lookup_text){data, size}))
            attempt->stopped = client_fail(client, LOOKUP_CANCELLED, "cancelled");
    } else if (client->response.size + size > RESPONSE_LIMIT) {
        attempt->stopped = client_fail(client, LOOKUP_TOO_LARGE, "the answer is over 1 GiB");
    } else {
        buffer_append(&client->response, data, size);
        if (client->response.failed)
            attempt->stopped = client_no_memory(client);
    }
    attempt->heard_at = monotonic_ms();
    return attempt->stopped ? 0 : one * size;
}

static bool prepare(struct send_attempt *attempt)
{
    struct lookup_client *client = attempt->client;
    const struct lookup_request *request = attempt->request;
    CURL *easy = client->easy;
    buffer_clear(&client->url);
    buffer_append_text(&client->url, buffer_text(&client->base));
    buffer_append_string(&client->url, request->target);
    buffer_clear(&client->response);
    client->version[0] = client->curl_error[0] = '\0';

    const char *method = request->method ? request->method : "GET";
    if (request->body.size || !strcmp(method, "POST")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    } else {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)!strcmp(method, "HEAD"));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, attempt);
    /* Compression pays for whole tables across a network. "" is whatever libcurl can unpack. */
    const char *codings = request->sink && client->is_remote ? "" : NULL;
    return !curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, codings) &&
           buffer_string(&client->url) && !curl_easy_setopt(easy, CURLOPT_URL, client->url.data) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static enum lookup_status explain(struct lookup_client *client, CURLcode result)
{
    const char *name = client->name.data;
    switch (result) {
    case CURLE_OK:
        return LOOKUP_OK;
    case CURLE_OUT_OF_MEMORY:
        return client_no_memory(client);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return client_fail(client, LOOKUP_BAD_REQUEST, "%s: %s; use http://HOST:PORT or unix:PATH",
                           name, curl_easy_strerror(result));
    case CURLE_COULDNT_CONNECT:
        return client_fail(client, LOOKUP_UNREACHABLE,
                           "%s: cannot connect; is lookupd listening there?", name);
    case CURLE_PEER_FAILED_VERIFICATION:
        return client_fail(client, LOOKUP_UNREACHABLE,
                           "%s: %s; use a name that is on the daemon's certificate, and give the "
                           "CA file of its issuer",
                           name, client->curl_error);
    default:
        return client_fail(client, LOOKUP_UNREACHABLE, "%s: %s", name,
                           *client->curl_error ? client->curl_error : curl_easy_strerror(result));
    }
}

static enum lookup_status transfer(struct send_attempt *attempt)
{
    struct lookup_client *client = attempt->client;
    int timeout_ms = client->options.timeout_ms;
    uint64_t streamed = attempt->streamed;
    attempt->heard_at = monotonic_ms();
    attempt->in_progress = false;
    while (!client_check_cancelled(client)) {
        int running, left;
        if (curl_multi_perform(client->multi, &running))
            return client_no_memory(client);
        CURLMsg *done = curl_multi_info_read(client->multi, &left);
        if (done)
            return attempt->stopped ? attempt->stopped : explain(client, done->data.result);
        attempt->in_progress = attempt->pulls && attempt->streamed > streamed;
        if (attempt->in_progress)
            return LOOKUP_OK;
        if (timeout_ms > 0 && monotonic_ms() - attempt->heard_at >= timeout_ms)
            return client_fail(client, LOOKUP_TIMED_OUT, "%s: no answer for %d ms",
                               client->name.data, timeout_ms);
        int tick_ms = timeout_ms > 0 && timeout_ms < TICK_MS ? timeout_ms : TICK_MS;
        if (curl_multi_poll(client->multi, NULL, 0, tick_ms, NULL))
            return client_no_memory(client);
    }
    return LOOKUP_CANCELLED;
}

enum lookup_status send_continue(struct send_attempt *attempt)
{
    struct lookup_client *client = attempt->client;
    enum lookup_status status = transfer(attempt);
    if (attempt->in_progress)
        return status;
    curl_multi_remove_handle(client->multi, client->easy);
    if (status) {
        buffer_clear(&client->response);
        return status;
    }

    client->has_answered = true;
    struct curl_header *header;
    if (!curl_easy_header(client->easy, "Lookup-Version", 0, CURLH_HEADER, -1, &header))
        (void)snprintf(client->version, sizeof client->version, "%s", header->value);
    return http_status(client) / 100 == 2 ? LOOKUP_OK : refusal_read(client, http_status(client));
}

void send_abandon(struct send_attempt *attempt)
{
    if (attempt->in_progress && !client_is_inherited(attempt->client))
        curl_multi_remove_handle(attempt->client->multi, attempt->client->easy);
    attempt->in_progress = false;
}

static enum lookup_status try_once(struct send_attempt *attempt)
{
    struct lookup_client *client = attempt->client;
    if (!client_own_connection(client) || !prepare(attempt) ||
        curl_multi_add_handle(client->multi, client->easy))
        return client_no_memory(client);
    return send_continue(attempt);
}

static bool worth_retrying(const struct send_attempt *attempt, enum lookup_status status)
{
    return status == LOOKUP_UNAVAILABLE ||
           (status == LOOKUP_UNREACHABLE && attempt->client->has_answered && !attempt->streamed);
}

static enum lookup_status pause_until(struct lookup_client *client, int64_t moment)
{
    for (int64_t left; (left = moment - monotonic_ms()) > 0;) {
        if (client_check_cancelled(client))
            return LOOKUP_CANCELLED;
        poll(NULL, 0, left < TICK_MS ? (int)left : TICK_MS);
    }
    return LOOKUP_OK;
}

/* Retry-After if the daemon gave one, else a pause that doubles. */
static int64_t pause_after(struct lookup_client *client, unsigned failures)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        return (seconds < 3600 ? seconds : 3600) * 1000;
    return failures < 6 ? FIRST_PAUSE_MS << failures : LONGEST_PAUSE_MS;
}

enum lookup_status send_begin(struct send_attempt *attempt)
{
    struct lookup_client *client = attempt->client;
    enum lookup_status status = try_once(attempt);
    int64_t give_up_at = monotonic_ms() + client->options.retry_ms;
    for (unsigned failures = 0; worth_retrying(attempt, status); failures++) {
        int64_t now = monotonic_ms(), next = now + pause_after(client, failures);
        if (now >= give_up_at)
            break;
        status = pause_until(client, next < give_up_at ? next : give_up_at);
        if (!status)
            status = try_once(attempt);
    }
    return status;
}

enum lookup_status lookup_send(struct lookup_client *client, const struct lookup_request *request,
                               struct lookup_text *answer)
{
    if (answer)
        *answer = (struct lookup_text){"", 0};
    enum lookup_status status = client_check(client);
    if (status)
        return status;
    if (!request->target || request->target[0] != '/')
        return client_fail(client, LOOKUP_BAD_REQUEST, "a request's target must start with /");

    client->is_local = false;
    status = send_begin(&(struct send_attempt){.client = client, .request = request});
    if (answer)
        *answer = (struct lookup_text){buffer_text(&client->response).data, client->response.size};
    return status;
}

enum lookup_status client_ask(struct lookup_client *client, const struct query_operation *operation,
                              struct text body)
{
    if (client->is_local)
        return direct_ask(client, operation, body);
    struct lookup_request request = {.method = body.data ? "POST" : "GET",
                                     .target = buffer_string(&client->target),
                                     .body = {body.data, body.size}};
    return request.target ? lookup_send(client, &request, NULL) : client_no_memory(client);
}

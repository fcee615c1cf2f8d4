/*
 * A body that breaks off is resumed with Range and If-Match if it has a strong ETag, so two
 * versions are never spliced; without one it starts over. A reply with neither a length nor chunks
 * ends the same way whether whole or cut, so it counts only once a second one is just as long.
 */
#include "daemon/source/web/download.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "proto/decompress.h"
#include "proto/timestamp.h"

enum {
    MAX_FAILURES = 4,
    MAX_FAILURES_OF_LONG_FETCH = 10,
    LONG_FETCH_SIZE = 64 << 20,
    MAX_REPEATS = 10,
    FIRST_PAUSE_MS = 100,
    MAX_REPLY_SIZE = 16 << 20,
    MAX_REFUSAL_SIZE = 64 << 10,
    PROGRESS_SIZE = 1 << 20, /* a broken exchange that brought this much is no failure */
    /* The longest Retry-After that a fetch waits for; longer once it has received data. */
    SHORT_PAUSE_MS = 2000,
    PAUSE_IN_MID_FETCH_MS = 60000,
};

bool status_is_transient(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static bool carries_body(const struct download *download)
{
    long status = download->transfer.status;
    return download->probe != PROBE_HEAD &&
           (status == 200 || status == 203 || (status == 204 && download->may_be_empty) ||
            (status == 206 && download->resuming));
}

static bool fail(struct download *download)
{
    download->state = DOWNLOAD_FAILED;
    return false;
}

static bool continues_body(struct download *download, const struct validators *found)
{
    char range[64];
    (void)snprintf(range, sizeof(range), "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                   download->received, download->found.size - 1, download->found.size);
    const char *given = transfer_header(&download->transfer, "Content-Range");
    download->position = download->received;
    return given && strcmp(given, range) == 0 && strcmp(found->etag, download->found.etag) == 0;
}

static bool keep_reply(struct download *download, struct text bytes, struct error *err)
{
    if (download->reply.size + bytes.size > MAX_REPLY_SIZE)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "the reply is far too long");
    buffer_append_text(&download->reply, bytes);
    return !download->reply.failed || error_no_memory(err);
}

static bool pass_bytes(void *context, struct text bytes, struct error *err)
{
    struct download *download = context;
    return (download->on_bytes ?: keep_reply)(download, bytes, err);
}

static bool prepare_decoding(struct download *download, struct error *err)
{
    bool is_deflated = false;
    decompressor_free(download->inflater);
    download->inflater = NULL;
    if (!reply_check_encoding(&download->transfer, &is_deflated, err))
        return false;
    if (!is_deflated)
        return true;
    if (download->keeps_size)
        return error_set(err, ERROR_BAD_DATA,
                         "it is stored with Content-Encoding \"deflate\", which lookupd cannot "
                         "decode under a prefix; store it plain, or as gzip or zstd");
    download->inflater = decompressor_create_for_deflate(pass_bytes, download);
    return download->inflater || error_no_memory(err);
}

static bool start_body(struct download *download, struct error *err)
{
    const struct transfer *transfer = &download->transfer;
    download->is_page = reply_is_page(transfer, &download->next);
    download->trusted = reply_can_be_trusted(transfer, &download->found);
    download->received = 0;
    if (download->next.failed)
        return error_no_memory(err);
    if (!download->next.size && reply_is_partial(transfer))
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "the reply is only a part (Content-Range %s) and links to no next page; "
                         "ask for all rows in `source` or `headers`",
                         QUOTED(text_of(transfer_header(transfer, "Content-Range"))));
    return prepare_decoding(download, err) &&
           (!download->on_start || download->on_start(download, err));
}

static bool take_head(struct transfer *transfer)
{
    struct download *download = CONTAINER_OF(transfer, struct download, transfer);
    if (!carries_body(download))
        return true;
    struct validators found = reply_validators(transfer);
    if (transfer->status == 206)
        return continues_body(download, &found);
    if (download->unconfirmed)
        return true;
    download->found = found;
    return start_body(download, &download->error) || fail(download);
}

static bool take_body(struct transfer *transfer, struct text bytes)
{
    struct download *download = CONTAINER_OF(transfer, struct download, transfer);
    if (!carries_body(download)) {
        buffer_append_text(&download->reply, bytes);
        return download->reply.size < MAX_REFUSAL_SIZE && !download->reply.failed;
    }
    download->position += bytes.size;
    if (download->unconfirmed)
        return download->position <= download->received;
    download->received += bytes.size;
    download->remote->fetched_size += download->on_bytes ? bytes.size : 0;
    return (download->inflater ? decompressor_feed(download->inflater, bytes, &download->error)
                               : pass_bytes(download, bytes, &download->error)) ||
           fail(download);
}

static void add_conditions(const struct download *download, struct web_request *request)
{
    char text[64];
    const struct validators *known = download->known;
    if (download->resuming) {
        (void)snprintf(text, sizeof(text), "bytes=%" PRIu64 "-", download->received);
        web_request_add_header(request, "Range", text);
        web_request_add_header(request, "If-Match", download->found.etag);
    } else if (download->probe == PROBE_HEAD) {
        request->method = "HEAD";
    } else if (known && known->etag[0]) {
        web_request_add_header(request, "If-None-Match", known->etag);
    } else if (known && known->modified_at) {
        time_t seconds = (time_t)(known->modified_at / 1000);
        struct tm parts;
        if (gmtime_r(&seconds, &parts) &&
            strftime(text, sizeof(text), "%a, %d %b %Y %H:%M:%S GMT", &parts))
            web_request_add_header(request, "If-Modified-Since", text);
    }
}

static bool send_request(struct download *download, struct web_session *session)
{
    struct transfer *transfer = &download->transfer;
    *transfer = (struct transfer){.on_head = take_head, .on_body = take_body};
    buffer_clear(&download->reply);
    download->position = 0;
    if (!download->remote->prepare(download, &transfer->request, &download->error))
        return false;
    bool asks = download->known_at && download->probe != PROBE_NONE;
    download->known = asks ? download->known_at(download, &transfer->request.url) : NULL;
    add_conditions(download, &transfer->request);
    return transfer_start(transfer, session, &download->remote->route, &download->error);
}

static enum reply_verdict judge_network_error(struct download *download)
{
    const struct transfer *transfer = &download->transfer;
    if (transfer->result == CURLE_PEER_FAILED_VERIFICATION ||
        transfer->result == CURLE_SSL_CACERT_BADFILE) {
        error_format(&download->error, ERROR_SOURCE_UNAVAILABLE,
                     "the server's TLS certificate could not be verified (%s); for a private CA, "
                     "name its certificate in `ca_file`",
                     transfer->cause);
        return VERDICT_FAIL;
    }
    error_format(&download->error, ERROR_SOURCE_UNAVAILABLE, "%s%s",
                 transfer->status ? "the download was cut short: " : "", transfer->cause);
    const char *advice = download->remote->route.advice;
    if (!transfer->status && advice)
        error_format(&download->error, ERROR_SOURCE_UNAVAILABLE, "%s; %s", transfer->cause, advice);
    if (transfer->result == CURLE_OPERATION_TIMEDOUT)
        download->failures += MAX_FAILURES / 2 - 1; /* a timeout takes long, so it counts more */
    return VERDICT_RETRY;
}

static enum reply_verdict start_over(struct download *download, const char *why)
{
    download->resuming = download->unconfirmed = false;
    error_format(&download->error, ERROR_SOURCE_UNAVAILABLE, "%s", why);
    return VERDICT_RETRY;
}

static enum reply_verdict judge_broken_body(struct download *download)
{
    curl_off_t brought = 0;
    curl_easy_getinfo(download->transfer.easy, CURLINFO_SIZE_DOWNLOAD_T, &brought);
    if (download->transfer.status == 206 && brought >= PROGRESS_SIZE)
        download->failures = 0;
    download->unconfirmed = false;
    download->resuming = download->on_bytes && download->found.etag[0] == '"' &&
                         download->trusted && download->received > 0 &&
                         download->received < download->found.size;
    return judge_network_error(download);
}

/* The verdict counts only if this leaves the download running. */
static enum reply_verdict judge_body(struct download *download)
{
    const struct transfer *transfer = &download->transfer;
    if (transfer->status == 206 &&
        (transfer->stopped ||
         (transfer->result == CURLE_OK && download->received != download->found.size)))
        return start_over(download, "the download was cut short and could not be resumed");
    if (download->unconfirmed && download->position != download->received)
        return start_over(download, "two downloads differ in length, so one was cut short; have "
                                    "the server send Content-Length");
    if (transfer->result != CURLE_OK)
        return judge_broken_body(download);
    /* Replies that are kept in `reply` are XML or JSON, whose parsers notice a cut. */
    if (download->on_bytes && transfer->status != 206 && !download->unconfirmed &&
        !transfer_header(transfer, "Content-Length") &&
        !transfer_header(transfer, "Transfer-Encoding")) {
        download->unconfirmed = true;
        download->resuming = false;
        error_format(&download->error, ERROR_SOURCE_UNAVAILABLE, "the body has no length");
        return VERDICT_ASK_AGAIN;
    }
    bool whole = !download->inflater || decompressor_finish(download->inflater, &download->error);
    download->state = whole ? DOWNLOAD_DONE : DOWNLOAD_FAILED;
    return VERDICT_FAIL;
}

/*
 * A 304 to If-Modified-Since only says "no newer", which is also true of an older file put in its
 * place. So the date must be seen to be the same, if need be in the reply to a HEAD. When in doubt
 * the body is asked for, and its head decides.
 */
static enum reply_verdict judge_probe(struct download *download)
{
    const struct transfer *transfer = &download->transfer;
    const struct validators *known = download->known;
    struct validators found = reply_validators(transfer);
    bool by_head = download->probe == PROBE_HEAD;
    bool same = known && (known->etag[0] || found.modified_at == known->modified_at) &&
                (!by_head || (transfer->status == 200 && found.size == known->size));
    if (same && !reply_is_page(transfer, &download->next)) {
        download->found = found;
        download->state = DOWNLOAD_NOT_MODIFIED;
        return VERDICT_FAIL;
    }
    download->probe = same || by_head || found.modified_at ? PROBE_NONE : PROBE_HEAD;
    error_format(&download->error, ERROR_SOURCE_UNAVAILABLE, "too many redirects");
    return VERDICT_ASK_AGAIN;
}

static enum reply_verdict judge_refusal(struct download *download, int64_t pause_ms)
{
    struct retry_after *pause = download->remote->pause;
    enum reply_verdict verdict = download->remote->judge(download, &download->error);
    if (!pause || !pause_ms)
        return verdict;
    char moment[TIMESTAMP_SIZE];
    pause->until = monotonic_ms() + pause_ms;
    error_format(&pause->cause, download->error.code,
                 "%s; the server asks for a pause (Retry-After), so polls resume at %s",
                 download->error.message, timestamp_format(moment, timestamp_now() + pause_ms));
    /* A short pause keeps the plain wording, as each new wording of an outage is logged. */
    if (pause_ms > SHORT_PAUSE_MS)
        download->error = pause->cause;
    else
        pause->cause = download->error;
    return verdict;
}

static enum reply_verdict judge(struct download *download)
{
    long status = download->status = download->transfer.status;
    if (status == 0 && download->probe != PROBE_HEAD)
        return judge_network_error(download);
    if (carries_body(download))
        return judge_body(download);
    if (download->resuming && (status == 412 || status == 416))
        return start_over(download, "it was overwritten during the download");
    int64_t pause_ms = status >= 400 ? reply_pause_ms(&download->transfer) : 0;
    bool answers = download->probe == PROBE_HEAD
                       ? !pause_ms
                       : status == 304 && download->known && !download->resuming;
    return answers ? judge_probe(download) : judge_refusal(download, pause_ms);
}

/* Doubles each time, and is spread so that a fleet does not come back in step. */
static int64_t backoff_ms(unsigned failures)
{
    uint16_t chance = 0;
    if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
        chance = UINT16_MAX / 2;
    int64_t longest_ms = (int64_t)FIRST_PAUSE_MS << (failures - 1);
    return longest_ms / 2 + longest_ms / 2 * chance / UINT16_MAX;
}

static void plan_next(struct download *download, enum reply_verdict verdict)
{
    if (verdict == VERDICT_ASK_AGAIN && ++download->repeats <= MAX_REPEATS)
        return;
    const struct remote *remote = download->remote;
    unsigned limit =
        remote->fetched_size < LONG_FETCH_SIZE ? MAX_FAILURES : MAX_FAILURES_OF_LONG_FETCH;
    if (verdict == VERDICT_RETRY && !remote->no_retries && ++download->failures < limit)
        download->retry_at = monotonic_ms() + backoff_ms(download->failures);
    else
        fail(download);
}

/* Fails the download if the server's Retry-After is too long to wait for. */
static bool is_paused(struct download *download)
{
    const struct remote *remote = download->remote;
    int64_t left_ms = remote->pause ? remote->pause->until - monotonic_ms() : 0;
    if (left_ms > (remote->fetched_size ? PAUSE_IN_MID_FETCH_MS : SHORT_PAUSE_MS)) {
        download->error = remote->pause->cause;
        fail(download);
    }
    return left_ms > 0;
}

void download_advance(struct download *download, struct web_session *session)
{
    struct transfer *transfer = &download->transfer;
    if (download->state == DOWNLOAD_RUNNING && transfer->ended) {
        enum reply_verdict verdict = judge(download);
        if (download->state == DOWNLOAD_RUNNING)
            plan_next(download, verdict);
        transfer_clear(transfer);
    }
    if (download->state == DOWNLOAD_RUNNING && !transfer->easy && !is_paused(download) &&
        monotonic_ms() >= download->retry_at && !send_request(download, session))
        fail(download);
}

bool download_run(struct download *download, const atomic_bool *cancelled, struct error *err)
{
    struct web_session *session = web_session_acquire(cancelled, err);
    if (!session)
        return false;
    download_advance(download, session);
    while (download->state == DOWNLOAD_RUNNING && web_session_step(session, err))
        download_advance(download, session);
    transfer_clear(&download->transfer);
    web_session_release(session);
    if (download->state == DOWNLOAD_FAILED)
        *err = download->error;
    return download->state == DOWNLOAD_DONE || download->state == DOWNLOAD_NOT_MODIFIED;
}

void download_free(struct download *download)
{
    transfer_clear(&download->transfer);
    buffer_free(&download->reply);
    buffer_free(&download->next);
    decompressor_free(download->inflater);
}

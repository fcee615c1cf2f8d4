/*
 * A session is a libcurl multi handle, which holds connections and the parsed CA bundle. Sources
 * share a few of them instead of owning one each: a thousand idle tables then hold no descriptor,
 * yet a poll seldom pays for a TLS handshake. If none is idle, a new one is made.
 *
 * A stall is measured only while waiting for the network, so that a slow build, which holds up the
 * thread inside a callback, is not taken for a slow server. A body that comes more slowly than any
 * real link would carry it counts as stalled too, or it could hold a poll for ever.
 */
#include "daemon/source/web/transfer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/runtime/thread_pool.h"
#include "daemon/source/fetch.h"
#include "proto/release.h"
#include "proto/timestamp.h"

enum {
    KEPT_SESSIONS = 4,
    KEPT_CONNECTIONS = WEB_MAX_TRANSFERS,
    RECEIVE_BUFFER_SIZE = 128 << 10,
    LEAST_BYTES_A_SECOND = 100,
};

struct web_session {
    CURLM *multi;
    const atomic_bool *cancelled;
    struct transfer *running[WEB_MAX_TRANSFERS];
};

static struct {
    pthread_mutex_t lock;
    struct web_session *sessions[KEPT_SESSIONS];
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool web_start(struct error *err)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK ||
           error_set(err, ERROR_INTERNAL, "libcurl cannot start: %s", curl_easy_strerror(code));
}

static void session_free(struct web_session *session)
{
    if (session)
        curl_multi_cleanup(session->multi);
    free(session);
}

void web_stop(void)
{
    while (idle.count > 0)
        session_free(idle.sessions[--idle.count]);
    curl_global_cleanup();
}

struct web_session *web_session_acquire(const atomic_bool *cancelled, struct error *err)
{
    pthread_mutex_lock(&idle.lock);
    struct web_session *session = idle.count > 0 ? idle.sessions[--idle.count] : NULL;
    pthread_mutex_unlock(&idle.lock);
    if (!session) {
        session = calloc(1, sizeof(*session));
        if (!session || !(session->multi = curl_multi_init())) {
            free(session);
            (void)error_no_memory(err);
            return NULL;
        }
        curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    }
    session->cancelled = cancelled;
    return session;
}

void web_session_release(struct web_session *session)
{
    pthread_mutex_lock(&idle.lock);
    bool kept = session && idle.count < KEPT_SESSIONS;
    if (kept)
        idle.sessions[idle.count++] = session;
    pthread_mutex_unlock(&idle.lock);
    if (!kept)
        session_free(session);
}

static struct transfer **slot_of(struct web_session *session, const struct transfer *transfer)
{
    for (size_t i = 0; i < WEB_MAX_TRANSFERS; i++) {
        if (session->running[i] == transfer)
            return &session->running[i];
    }
    return NULL;
}

/*
 * Leaves out libcurl's "after 3 ms", since an outage is logged again whenever its wording changes.
 */
static void describe_failure(struct transfer *transfer)
{
    char *cause = transfer->cause;
    if (transfer->result == CURLE_PARTIAL_FILE)
        (void)snprintf(cause, CURL_ERROR_SIZE, "the connection closed early");
    else if (!cause[0] || strchr(cause, '@')) /* a proxy's URL, password and all */
        (void)snprintf(cause, CURL_ERROR_SIZE, "%s", curl_easy_strerror(transfer->result));
    char *timing = strstr(cause, " after ");
    if (!timing)
        return;
    long problem = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &problem);
    errno = problem ? (int)problem : ETIMEDOUT;
    (void)snprintf(timing, CURL_ERROR_SIZE - (size_t)(timing - cause), ": %m");
}

static void end(struct transfer *transfer, CURLcode result)
{
    transfer->ended = true;
    transfer->result = result;
    if (result != CURLE_OK)
        describe_failure(transfer);
    curl_multi_remove_handle(transfer->session->multi, transfer->easy);
    *slot_of(transfer->session, transfer) = NULL;
}

static void note_progress(struct transfer *transfer, uint64_t size)
{
    transfer->stalled_size += size;
    if (transfer->stalled_size >=
        (uint64_t)transfer->stall_timeout_ms / (1000 / LEAST_BYTES_A_SECOND)) {
        transfer->stalled_ms = 0;
        transfer->stalled_size = 0;
    }
}

static void note_sent(struct transfer *transfer)
{
    curl_off_t before = transfer->sent;
    curl_easy_getinfo(transfer->easy, CURLINFO_SIZE_UPLOAD_T, &transfer->sent);
    if (transfer->sent > before)
        note_progress(transfer, (uint64_t)(transfer->sent - before));
}

static void end_finished(struct web_session *session)
{
    int left = 0;
    for (const CURLMsg *message; (message = curl_multi_info_read(session->multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end((struct transfer *)transfer, message->data.result);
    }
    for (size_t i = 0; i < WEB_MAX_TRANSFERS; i++) {
        struct transfer *transfer = session->running[i];
        if (transfer && transfer->request.body.size)
            note_sent(transfer);
        if (!transfer || transfer->stalled_ms < transfer->stall_timeout_ms)
            continue;
        double seconds = (double)transfer->stall_timeout_ms / 1000;
        if (transfer->stalled_size)
            (void)snprintf(transfer->cause, sizeof(transfer->cause),
                           "too slow: the server sent under %d bytes a second for %gs "
                           "(`stall_timeout`)",
                           LEAST_BYTES_A_SECOND, seconds);
        else
            (void)snprintf(transfer->cause, sizeof(transfer->cause),
                           "timed out: the server sent nothing for %gs (`stall_timeout`)", seconds);
        end(transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

bool web_session_step(struct web_session *session, struct error *err)
{
    int64_t start = monotonic_ms();
    CURLMcode code = curl_multi_poll(session->multi, NULL, 0, CANCEL_CHECK_MS, NULL);
    int64_t waited_ms = monotonic_ms() - start;
    task_note_server_delay(waited_ms);
    for (size_t i = 0; i < WEB_MAX_TRANSFERS; i++) {
        if (session->running[i])
            session->running[i]->stalled_ms += waited_ms;
    }
    int running = 0;
    if (code == CURLM_OK)
        code = curl_multi_perform(session->multi, &running);
    if (code != CURLM_OK)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "libcurl: %s", curl_multi_strerror(code));
    end_finished(session);
    return check_cancelled(session->cancelled, err);
}

struct web_route web_route_of(const struct source_options *options)
{
    return (struct web_route){.connect_timeout_ms = options->connect_timeout_ms,
                              .stall_timeout_ms = options->stall_timeout_ms,
                              .ca_file = options->ca_file};
}

bool web_header_check(const char *name, const char *value, struct error *err)
{
    static const char token[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789!#$%&'*+-.^_`|~";
    if (!name[0] || name[strspn(name, token)])
        return error_set(err, ERROR_BAD_CONFIG,
                         "a header's name is one word without a colon, such as Authorization");
    if (strpbrk(value, "\r\n"))
        return error_set(err, ERROR_BAD_CONFIG, "the value of the header %s must be one line",
                         name);
    return true;
}

void web_request_add_header(struct web_request *request, const char *name, const char *value)
{
    struct buffer line = {0};
    /* "Name;" is how libcurl spells an empty header. */
    buffer_printf(&line, "%s%s%s", name, value[0] ? ": " : ";", value);
    struct curl_slist *headers =
        buffer_string(&line) ? curl_slist_append(request->headers, line.data) : NULL;
    request->headers = headers ?: request->headers;
    request->failed |= !headers;
    buffer_free(&line);
}

static size_t take_header(char *line, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    bool is_blank = text_is((struct text){line, size}, "\r\n") || (size == one && line[0] == '\n');
    long status = 0;
    if (transfer->status || !is_blank ||
        curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status) || status < 200)
        return size;
    transfer->status = status;
    transfer->stalled_ms = 0;
    transfer->stopped = !transfer->on_head(transfer);
    return transfer->stopped ? 0 : size;
}

static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    if (!transfer->status)
        return 0;
    note_progress(transfer, size);
    transfer->stopped = !transfer->on_body(transfer, (struct text){bytes, one * size});
    return transfer->stopped ? 0 : size;
}

static bool set_route(CURL *easy, const struct web_route *route)
{
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)route->connect_timeout_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a hung name lookup */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* With a folder of CAs beside the bundle, libcurl parses the bundle for every connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (route->ca_file)
        curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L); /* it may be rotated */
    return !(route->ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, route->ca_file)) &&
           !(route->direct && curl_easy_setopt(easy, CURLOPT_NOPROXY, "*")) &&
           !curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
}

static bool set_request(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    struct web_request *request = &transfer->request;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers);
    if (request->method && strcmp(request->method, "HEAD") == 0)
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (request->body.data) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data);
    }
    return !request->failed && buffer_string(&request->url) &&
           !curl_easy_setopt(easy, CURLOPT_URL, request->url.data) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "lookupd/" LOOKUPD_RELEASE);
}

bool transfer_start(struct transfer *transfer, struct web_session *session,
                    const struct web_route *route, struct error *err)
{
    struct transfer **slot = slot_of(session, NULL);
    if (!slot)
        return error_set(err, ERROR_INTERNAL, "too many transfers at once");
    transfer->easy = curl_easy_init();
    if (!transfer->easy || !set_route(transfer->easy, route) || !set_request(transfer) ||
        curl_multi_add_handle(session->multi, transfer->easy) != CURLM_OK)
        return error_no_memory(err);
    transfer->stall_timeout_ms = route->stall_timeout_ms;
    transfer->session = session;
    *slot = transfer;
    return true;
}

const char *transfer_nth_header(const struct transfer *transfer, const char *name, size_t index)
{
    struct curl_header *header = NULL;
    if (curl_easy_header(transfer->easy, name, index, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    /* libcurl leaves the end of the line in a value that is empty. */
    return header->value + strspn(header->value, "\r\n");
}

const char *transfer_header(const struct transfer *transfer, const char *name)
{
    return transfer_nth_header(transfer, name, 0);
}

int64_t transfer_date(const struct transfer *transfer, const char *name)
{
    const char *date = transfer_header(transfer, name);
    time_t seconds = date ? curl_getdate(date, NULL) : 0;
    return seconds > 0 ? (int64_t)seconds * 1000 : 0;
}

void transfer_clear(struct transfer *transfer)
{
    if (transfer->session && !transfer->ended)
        end(transfer, CURLE_OK);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->request.headers);
    buffer_free(&transfer->request.url);
    *transfer = (struct transfer){0};
}

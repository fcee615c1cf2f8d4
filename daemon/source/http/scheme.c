/*
 * An http(s) source: its requests, and what its refusals mean. Redirects are followed here and not
 * by libcurl, which would hand almost every header to the next host, and knows no allow_sources.
 */
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/files.h"
#include "daemon/source/canonical.h"
#include "daemon/source/confine.h"
#include "daemon/source/http/http.h"
#include "proto/percent.h"

enum { MAX_REDIRECTS = 5 };

static CURLU *parse(const char *url, struct error *err)
{
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, url, 0) : CURLUE_OUT_OF_MEMORY;
    if (code == CURLUE_OK)
        return parsed;
    curl_url_cleanup(parsed);
    error_format(err, ERROR_BAD_CONFIG, "`source` is no valid URL: %s%s", curl_url_strerror(code),
                 strchr(url, ' ') ? "; write a space as %20" : "");
    return NULL;
}

static bool part_is(CURLU *url, CURLUPart part, const char *wanted)
{
    char *text = NULL;
    bool same = wanted && curl_url_get(url, part, &text, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                strcasecmp(text, wanted) == 0;
    curl_free(text);
    return same;
}

static bool have_same_origin(CURLU *a, CURLU *b)
{
    static const CURLUPart origin[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    bool same = true;
    for (size_t i = 0; i < COUNT_OF(origin) && same; i++) {
        char *part = NULL;
        curl_url_get(a, origin[i], &part, CURLU_DEFAULT_PORT);
        same = part_is(b, origin[i], part);
        curl_free(part);
    }
    return same;
}

static bool is_at_source_origin(const struct http_source *http)
{
    return have_same_origin(http->source_url, http->url);
}

/* The files are read anew for each request, so a rotated token needs no reload. */
static bool add_headers(const struct source_options *options, struct web_request *request,
                        struct error *err)
{
    for (size_t i = 0; i < options->headers.count; i++)
        web_request_add_header(request, options->headers.pairs[i].name,
                               options->headers.pairs[i].value);
    bool ok = true;
    for (size_t i = 0; ok && i < options->header_files.count; i++) {
        const struct string_pair *header = &options->header_files.pairs[i];
        char *value = file_read_secret(header->value, err);
        ok = value && web_header_check(header->name, value, err);
        if (ok)
            web_request_add_header(request, header->name, value);
        free(value);
    }
    return ok || error_wrap(err, "`header_files`");
}

static bool names_header(struct pair_list headers, const char *name)
{
    for (size_t i = 0; i < headers.count; i++) {
        if (strcasecmp(headers.pairs[i].name, name) == 0)
            return true;
    }
    return false;
}

static bool prepare(struct download *download, struct web_request *request, struct error *err)
{
    const struct http_source *http = CONTAINER_OF(download->remote, struct http_source, remote);
    char *url = NULL;
    if (curl_url_get(http->url, CURLUPART_URL, &url, 0) != CURLUE_OK)
        return error_no_memory(err);
    buffer_append_string(&request->url, url);
    bool allowed = confine_url(http->source.options, url, err);
    curl_free(url);
    if (!allowed)
        return http->redirects ? error_wrap(err, "redirect") : false;
    /* Without this, a cache on the way may answer for days without asking the server. */
    if (!names_header(http->source.options->headers, "Cache-Control"))
        web_request_add_header(request, "Cache-Control", "max-age=0");
    return !is_at_source_origin(http) || add_headers(http->source.options, request, err);
}

/* The source's user and password go to its own origin, even if Location omits them, and to no
 * other. */
static void set_login(struct http_source *http)
{
    static const CURLUPart login[] = {CURLUPART_USER, CURLUPART_PASSWORD};
    for (size_t i = 0; i < COUNT_OF(login); i++) {
        char *part = NULL;
        if (is_at_source_origin(http))
            curl_url_get(http->source_url, login[i], &part, 0);
        curl_url_set(http->url, login[i], part, 0);
        curl_free(part);
    }
}

static bool move(struct http_source *http, const char *reference)
{
    return curl_url_set(http->url, CURLUPART_URL, reference,
                        CURLU_ALLOW_SPACE | CURLU_URLENCODE | CURLU_NON_SUPPORT_SCHEME) ==
           CURLUE_OK;
}

static bool follow(struct http_source *http, const char *location, struct error *err)
{
    bool was_secure = part_is(http->url, CURLUPART_SCHEME, "https");
    if (++http->redirects > MAX_REDIRECTS)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "more than %d redirects; put the final URL in `source`", MAX_REDIRECTS);
    if (!move(http, location))
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "a redirect leads to no valid URL");
    if (!part_is(http->url, CURLUPART_SCHEME, "https") &&
        (was_secure || !part_is(http->url, CURLUPART_SCHEME, "http")))
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "refused a redirect that leaves %s",
                         was_secure ? "https" : "http(s)");
    set_login(http);
    error_format(err, ERROR_SOURCE_UNAVAILABLE, "too many redirects");
    return true;
}

/* The reply's body stays out of the message: servers echo requests, tokens and all. */
static enum reply_verdict judge(struct download *download, struct error *err)
{
    struct http_source *http = CONTAINER_OF(download->remote, struct http_source, remote);
    long status = download->transfer.status;
    const char *location = transfer_header(&download->transfer, "Location");
    if (status / 100 == 3 && location)
        return follow(http, location, err) ? VERDICT_ASK_AGAIN : VERDICT_FAIL;
    if (status == 401 || status == 403)
        error_format(
            err, ERROR_SOURCE_FORBIDDEN, "the server refused access (HTTP %ld); %s", status,
            is_at_source_origin(http) ? "send the credentials it wants with `header_files`"
                                      : "it redirected to another host, which gets no credentials");
    else if (status == 404 || status == 410)
        error_format(err, ERROR_SOURCE_MISSING,
                     "it does not exist (HTTP %ld); put it there or correct `source`", status);
    else
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "the server answered HTTP %ld", status);
    return status_is_transient(status) ? VERDICT_RETRY : VERDICT_FAIL;
}

bool http_rewind(struct http_source *http, struct error *err)
{
    curl_url_cleanup(http->url);
    http->redirects = 0;
    return (http->url = curl_url_dup(http->source_url)) || error_no_memory(err);
}

bool http_follow_link(struct http_source *http, const char *link, struct error *err)
{
    CURLU *last = curl_url_dup(http->url);
    if (!last)
        return error_no_memory(err);
    bool valid = move(http, link);
    bool stays = valid && have_same_origin(http->url, last);
    curl_url_cleanup(last);
    if (!valid)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "the link to it is no valid URL");
    if (!stays)
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "the link to it leads to another scheme, host or port; the server must "
                         "link to its pages by the address under which it is asked");
    http->redirects = 0;
    set_login(http);
    return true;
}

/* The known cursor tells whether to expect pages. Either reading corrects a wrong guess. */
static enum fetch_result attempt(struct source *source, struct fetch *fetch, struct error *err)
{
    struct http_source *http = (struct http_source *)source;
    struct remote_object object = {source, &http->remote, .name = http->file_name.data,
                                   .is_paged = pages_wrote_cursor(fetch->known_cursor)};
    http->remote.fetched_size = 0;
    enum fetch_result result = object.is_paged ? pages_fetch(&object, fetch, err) : FETCH_FAILED;
    if (object.is_paged || !http_rewind(http, err))
        return result;
    result = object_fetch(&object, fetch, err);
    return object.is_paged ? pages_fetch(&object, fetch, err) : result;
}

static enum fetch_result http_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    if (fetch->urgent)
        ((struct http_source *)source)->pause.until = 0;
    enum fetch_result result = fetch_with_retries(source, fetch, attempt, err);
    /* Pages that differ at each reading may never stop, and must not be asked for every second. */
    if (result == FETCH_FAILED && err->code == ERROR_SOURCE_CHANGED) {
        err->code = ERROR_SOURCE_UNAVAILABLE;
        fetch->look_again_ms = 0;
    }
    return result;
}

static bool http_check(const struct source_options *options, struct error *err)
{
    for (size_t i = 0; i < options->headers.count; i++) {
        const struct string_pair *header = &options->headers.pairs[i];
        if (!web_header_check(header->name, header->value, err))
            return error_wrap(err, "`headers`");
        if (options->confined && strcasecmp(header->name, "Host") == 0)
            return error_set(err, ERROR_FORBIDDEN, "a Host header would get round allow_sources");
    }
    for (size_t i = 0; i < options->header_files.count; i++) {
        if (!web_header_check(options->header_files.pairs[i].name, "", err))
            return error_wrap(err, "`header_files`");
    }
    CURLU *url = parse(options->url, err);
    bool valid = url != NULL;
    curl_url_cleanup(url);
    return valid;
}

static bool http_identify(const struct source_options *options, struct buffer *identity,
                          struct error *err)
{
    canonical_append_url(identity, options->url, CANONICAL_ANONYMOUS);
    return !identity->failed || error_no_memory(err);
}

static bool http_open(struct source *source, struct error *err)
{
    struct http_source *http = (struct http_source *)source;
    http->remote =
        (struct remote){prepare, judge, web_route_of(source->options), .pause = &http->pause};
    if (!(http->source_url = parse(source->options->url, err)))
        return false;
    char *path = NULL;
    if (curl_url_get(http->source_url, CURLUPART_PATH, &path, 0) != CURLUE_OK)
        return error_no_memory(err);
    const char *last = strrchr(path, '/');
    percent_append_decoded(&http->file_name, text_of(last && last[1] ? last + 1 : "index"), false);
    curl_free(path);
    return buffer_string(&http->file_name) || error_no_memory(err);
}

static void http_close(struct source *source)
{
    struct http_source *http = (struct http_source *)source;
    curl_url_cleanup(http->url);
    curl_url_cleanup(http->source_url);
    buffer_free(&http->file_name);
}

static const struct source_driver driver = {
    .size = sizeof(struct http_source),
    .check = http_check,
    .identify = http_identify,
    .open = http_open,
    .fetch = http_fetch,
    .close = http_close,
};

const struct source_scheme http_scheme = {
    .prefixes = {"http://", "https://"},
    .label = "an http(s)://",
    .own_settings = {"headers", "header_files"},
    .poll_ms = REMOTE_POLL_MS,
    .driver = &driver,
};

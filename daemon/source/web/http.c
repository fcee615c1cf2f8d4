/*
 * An http(s) source. Redirects are followed here and not by libcurl, which would hand every
 * header but two to the next host, and knows nothing of allow_sources.
 */
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/files.h"
#include "daemon/source/confine.h"
#include "daemon/source/schemes.h"
#include "daemon/source/web/object.h"
#include "daemon/source/web/place.h"
#include "proto/percent.h"

enum { MAX_REDIRECTS = 5 };

struct http_source {
    struct source source;
    const struct source_options *options;
    struct settling settling;
};

/* One fetch's way from the source's URL to the file. */
struct trip {
    struct remote remote;
    const struct source_options *options;
    CURLU *home;
    CURLU *place;
    unsigned redirects;
};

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

static bool is_home(const struct trip *trip)
{
    static const CURLUPart origin[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    bool same = true;
    for (size_t i = 0; i < COUNT_OF(origin) && same; i++) {
        char *part = NULL;
        curl_url_get(trip->home, origin[i], &part, CURLU_DEFAULT_PORT);
        same = part_is(trip->place, origin[i], part);
        curl_free(part);
    }
    return same;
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
        const struct pair *header = &options->header_files.pairs[i];
        char *value = file_read_secret(header->value, err);
        ok = value && web_header_check(header->name, value, err);
        if (ok)
            web_request_add_header(request, header->name, value);
        free(value);
    }
    return ok || error_wrap(err, "`header_files`");
}

static bool prepare(struct download *download, struct web_request *request, struct error *err)
{
    const struct trip *trip = (struct trip *)download->remote;
    char *url = NULL;
    if (curl_url_get(trip->place, CURLUPART_URL, &url, 0) != CURLUE_OK)
        return error_no_memory(err);
    buffer_append_string(&request->url, url);
    bool allowed = confine_url(trip->options, url, err) || error_wrap(err, "redirect");
    curl_free(url);
    return allowed && (!is_home(trip) || add_headers(trip->options, request, err));
}

/* At home the source's user and password hold, even if Location left them out. Elsewhere none. */
static void set_login(struct trip *trip)
{
    static const CURLUPart login[] = {CURLUPART_USER, CURLUPART_PASSWORD};
    for (size_t i = 0; i < COUNT_OF(login); i++) {
        char *part = NULL;
        if (is_home(trip))
            curl_url_get(trip->home, login[i], &part, 0);
        curl_url_set(trip->place, login[i], part, 0);
        curl_free(part);
    }
}

static bool follow(struct trip *trip, const char *location, struct error *err)
{
    bool was_secure = part_is(trip->place, CURLUPART_SCHEME, "https");
    if (++trip->redirects > MAX_REDIRECTS)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "more than %d redirects; put the final URL in `source`", MAX_REDIRECTS);
    if (curl_url_set(trip->place, CURLUPART_URL, location,
                     CURLU_ALLOW_SPACE | CURLU_URLENCODE | CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "a redirect leads to no valid URL");
    if (!part_is(trip->place, CURLUPART_SCHEME, "https") &&
        (was_secure || !part_is(trip->place, CURLUPART_SCHEME, "http")))
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "refused a redirect that leaves %s",
                         was_secure ? "https" : "http(s)");
    set_login(trip);
    error_format(err, ERROR_SOURCE_UNAVAILABLE, "too many redirects");
    return true;
}

/* The reply's body stays out of the message: servers echo requests, tokens and all. */
static enum verdict judge(struct download *download, struct error *err)
{
    struct trip *trip = (struct trip *)download->remote;
    long status = download->transfer.status;
    const char *location = transfer_header(&download->transfer, "Location");
    if (status / 100 == 3 && location)
        return follow(trip, location, err) ? VERDICT_ASK_AGAIN : VERDICT_FAIL;
    if (status == 401 || status == 403)
        error_format(err, ERROR_SOURCE_FORBIDDEN, "the server refused access (HTTP %ld); %s",
                     status,
                     is_home(trip) ? "send the credentials it wants with `header_files`"
                                   : "it redirected to another host, which gets no credentials");
    else if (status == 404 || status == 410)
        error_format(err, ERROR_SOURCE_MISSING,
                     "it does not exist (HTTP %ld); put it there or correct `source`", status);
    else
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "the server answered HTTP %ld", status);
    return status_is_transient(status) ? VERDICT_RETRY : VERDICT_FAIL;
}

static const char *file_name_of(CURLU *url, struct buffer *name)
{
    char *path = NULL;
    if (curl_url_get(url, CURLUPART_PATH, &path, 0) != CURLUE_OK)
        return NULL;
    const char *last = strrchr(path, '/');
    percent_append_decoded(name, text_of(last && last[1] ? last + 1 : "index"), false);
    curl_free(path);
    return buffer_string(name);
}

static enum fetch_result attempt(struct source *source, struct fetch *fetch, struct error *err)
{
    struct http_source *self = (struct http_source *)source;
    struct trip trip = {.remote = {prepare, judge, .route = web_route_of(self->options)},
                        .options = self->options,
                        .home = parse(self->options->url, err)};
    if (!trip.home)
        return FETCH_FAILED;
    trip.place = curl_url_dup(trip.home);
    struct buffer name = {0};
    struct object object = {.remote = &trip.remote,
                            .name = file_name_of(trip.home, &name),
                            .options = self->options,
                            .settling = &self->settling};
    enum fetch_result result = FETCH_FAILED;
    if (trip.place && object.name)
        result = object_fetch(&object, fetch, err);
    else
        (void)error_no_memory(err);
    buffer_free(&name);
    curl_url_cleanup(trip.place);
    curl_url_cleanup(trip.home);
    return result;
}

static enum fetch_result http_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    return fetch_until_steady(source, fetch, attempt, err);
}

static bool http_check(const struct source_options *options, struct error *err)
{
    for (size_t i = 0; i < options->headers.count; i++) {
        const struct pair *header = &options->headers.pairs[i];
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
    place_append(identity, options->url, OMIT_CREDENTIALS);
    return !identity->failed || error_no_memory(err);
}

static struct source *http_open(const struct source_options *options, struct error *err)
{
    struct http_source *self = malloc(sizeof(*self));
    if (!self) {
        (void)error_no_memory(err);
        return NULL;
    }
    *self = (struct http_source){.source = {&http_scheme}, .options = options};
    return &self->source;
}

static void http_close(struct source *source)
{
    free(source);
}

const struct source_scheme http_scheme = {http_check, http_identify, http_open, http_fetch,
                                          http_close};

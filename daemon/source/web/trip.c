/*
 * Redirects are followed here and not by libcurl, which would hand every header but two to the
 * next host, and knows nothing of allow_sources.
 */
#include "daemon/source/web/trip.h"

#include <stdlib.h>
#include <strings.h>

#include "daemon/base/files.h"
#include "daemon/source/confine.h"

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

static bool is_home(const struct trip *trip)
{
    return have_same_origin(trip->home, trip->place);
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
    const struct trip *trip = (struct trip *)download->remote;
    char *url = NULL;
    if (curl_url_get(trip->place, CURLUPART_URL, &url, 0) != CURLUE_OK)
        return error_no_memory(err);
    buffer_append_string(&request->url, url);
    bool allowed = confine_url(trip->options, url, err);
    curl_free(url);
    if (!allowed)
        return trip->redirects ? error_wrap(err, "redirect") : false;
    /* Else a cache on the way may answer for days with what it holds, without asking the server. */
    if (!names_header(trip->options->headers, "Cache-Control"))
        web_request_add_header(request, "Cache-Control", "max-age=0");
    return !is_home(trip) || add_headers(trip->options, request, err);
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

static bool move(struct trip *trip, const char *reference)
{
    return curl_url_set(trip->place, CURLUPART_URL, reference,
                        CURLU_ALLOW_SPACE | CURLU_URLENCODE | CURLU_NON_SUPPORT_SCHEME) ==
           CURLUE_OK;
}

static bool follow(struct trip *trip, const char *location, struct error *err)
{
    bool was_secure = part_is(trip->place, CURLUPART_SCHEME, "https");
    if (++trip->redirects > MAX_REDIRECTS)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "more than %d redirects; put the final URL in `source`", MAX_REDIRECTS);
    if (!move(trip, location))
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

bool trip_start(struct trip *trip, const struct source_options *options, struct error *err)
{
    *trip = (struct trip){.remote = {prepare, judge, .route = web_route_of(options)},
                          .options = options,
                          .home = parse(options->url, err)};
    return trip->home && trip_restart(trip, err);
}

void trip_free(struct trip *trip)
{
    curl_url_cleanup(trip->place);
    curl_url_cleanup(trip->home);
}

bool trip_restart(struct trip *trip, struct error *err)
{
    curl_url_cleanup(trip->place);
    trip->redirects = 0;
    return (trip->place = curl_url_dup(trip->home)) || error_no_memory(err);
}

bool trip_turn_page(struct trip *trip, const char *link, struct error *err)
{
    CURLU *last = curl_url_dup(trip->place);
    if (!last)
        return error_no_memory(err);
    bool valid = move(trip, link);
    bool stays = valid && have_same_origin(trip->place, last);
    curl_url_cleanup(last);
    if (!valid)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "the link to it is no valid URL");
    if (!stays)
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "the link to it leads to another scheme, host or port; the server must "
                         "link to its pages by the address under which it is asked");
    trip->redirects = 0;
    set_login(trip);
    return true;
}

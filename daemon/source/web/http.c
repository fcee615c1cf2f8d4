/* An http(s) source: one file, or pages. */
#include <stdlib.h>
#include <strings.h>

#include "daemon/source/schemes.h"
#include "daemon/source/web/pages.h"
#include "daemon/source/web/place.h"
#include "proto/percent.h"

struct http_source {
    struct source source;
    const struct source_options *options;
    struct settling settling;
    struct pause pause;
};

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

static enum fetch_result travel(struct http_source *self, struct trip *trip, struct fetch *fetch,
                                struct error *err)
{
    struct buffer name = {0};
    struct object object = {.remote = &trip->remote,
                            .name = file_name_of(trip->home, &name),
                            .options = self->options,
                            .settling = &self->settling,
                            .is_paged = pages_own_mark(fetch->known_cursor)};
    trip->remote.pause = &self->pause;
    enum fetch_result result = FETCH_FAILED;
    if (!object.name)
        (void)error_no_memory(err);
    else if (object.is_paged)
        result = pages_fetch(trip, &object, fetch, err);
    if (object.name && !object.is_paged && trip_restart(trip, err)) {
        result = object_fetch(&object, fetch, err);
        if (object.is_paged)
            result = pages_fetch(trip, &object, fetch, err);
    }
    buffer_free(&name);
    return result;
}

static enum fetch_result attempt(struct source *source, struct fetch *fetch, struct error *err)
{
    struct http_source *self = (struct http_source *)source;
    struct trip trip;
    enum fetch_result result =
        trip_start(&trip, self->options, err) ? travel(self, &trip, fetch, err) : FETCH_FAILED;
    trip_free(&trip);
    return result;
}

static enum fetch_result http_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    if (fetch->urgent)
        ((struct http_source *)source)->pause.until = 0;
    enum fetch_result result = fetch_until_steady(source, fetch, attempt, err);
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
    struct trip trip;
    bool valid = trip_start(&trip, options, err);
    trip_free(&trip);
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

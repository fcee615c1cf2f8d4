/* What the two ways of reading an http(s) source share: as one file, or as linked pages. */
#pragma once

#include "daemon/source/web/object.h"

struct http_source {
    struct source source;
    struct remote remote;
    struct retry_after pause;
    struct buffer file_name; /* the end of the URL's path; ends in NUL */
    CURLU *source_url;       /* the source's own URL */
    CURLU *url;              /* what the next download asks for */
    unsigned redirects;
};

/* These set the URL of the next download: the source's own, or a link in the last reply. */
bool http_rewind(struct http_source *http, struct error *err);
bool http_follow_link(struct http_source *http, const char *link, struct error *err);

/* Whether pages_fetch wrote this cursor, which may be NULL. */
bool pages_wrote_cursor(const char *cursor);

/* Delivers each page as one file of the table. */
enum fetch_result pages_fetch(struct remote_object *object, struct fetch *fetch, struct error *err);

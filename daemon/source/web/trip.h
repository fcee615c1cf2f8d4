/* The way from an http(s) source's URL to its data: redirects, and links to further pages. */
#pragma once

#include "daemon/source/web/download.h"

struct trip {
    struct remote remote;
    const struct source_options *options;
    CURLU *home;
    CURLU *place; /* what the next download asks for */
    unsigned redirects;
};

/* False for a URL that is not valid. The trip is to be freed either way. */
bool trip_start(struct trip *trip, const struct source_options *options, struct error *err);
void trip_free(struct trip *trip);

/* Back to the source's URL. */
bool trip_restart(struct trip *trip, struct error *err);

/* On to the page that the last reply links to. */
bool trip_turn_page(struct trip *trip, const char *link, struct error *err);

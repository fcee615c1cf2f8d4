/* A map written in the table's settings, delivered as one JSON file. */
#include <stdlib.h>

#include "daemon/source/fetch.h"
#include "daemon/source/schemes.h"

struct inline_source {
    struct source source;
    struct text map;
    char mark[DIGEST_HEX_SIZE];
};

static bool inline_check(const struct source_options *options, struct error *err)
{
    return options->inline_map ||
           error_set(err, ERROR_BAD_CONFIG, "a table needs a `source` or a `map`");
}

/* The place is the table's own settings. An edited map is a new version from that place. */
/* The map is its own place: whoever writes another one means it, so no guard compares the two. */
static bool inline_identify(const struct source_options *options, struct buffer *identity,
                            struct error *err)
{
    (void)err;
    buffer_append_string(identity, options->inline_map);
    return true;
}

static struct source *inline_open(const struct source_options *options, struct error *err)
{
    if (!inline_check(options, err))
        return NULL;
    struct inline_source *self = malloc(sizeof(*self));
    if (!self) {
        (void)error_no_memory(err);
        return NULL;
    }
    *self = (struct inline_source){.source = {&inline_scheme}, .map = text_of(options->inline_map)};
    digest_hex(self->mark, digest_of(self->map));
    return &self->source;
}

static enum fetch_result inline_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    struct inline_source *self = (struct inline_source *)source;
    if (fetch->known_cursor && strcmp(fetch->known_cursor, self->mark) == 0)
        return FETCH_UNCHANGED;

    struct source_file file = {.name = "map", .stamp = self->mark, .size = self->map.size};
    struct source_plan plan = {.files = &file, .count = 1};
    struct delivery delivery = {.fetch = fetch};
    bool delivered = delivery_begin(&delivery, &plan, err);
    struct text bytes = delivered && !delivery_can_skip(&delivery, &file) ? self->map : TEXT("");
    delivered = delivered && delivery_open(&delivery, &file, err) &&
                delivery_bytes(&delivery, bytes, err) && delivery_close(&delivery, err);
    return delivery_conclude(&delivery, delivered, self->mark, err);
}

static void inline_close(struct source *source)
{
    free(source);
}

const struct source_scheme inline_scheme = {
    .check = inline_check,
    .identify = inline_identify,
    .open = inline_open,
    .fetch = inline_fetch,
    .close = inline_close,
};

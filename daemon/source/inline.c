/* A `map` or a `text` written in the table's settings, delivered as one file. */

#include "daemon/source/fetch.h"

static struct text contents_of(const struct source_options *options)
{
    return text_of(options->inline_map ?: options->inline_text);
}

/* Each is a source of its own: an edit is deliberate, so no guard compares it with the last. */
static bool inline_identify(const struct source_options *options, struct buffer *identity,
                            struct error *err)
{
    (void)err;
    buffer_append_text(identity, contents_of(options));
    return true;
}

static enum fetch_result inline_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    struct text contents = contents_of(source->options);
    char cursor[DIGEST_HEX_SIZE];
    if (fetch_knows_cursor(fetch, digest_hex(cursor, digest_of(contents))))
        return FETCH_UNCHANGED;

    struct source_file file = {.name = source->options->inline_map ? "map" : "text",
                               .stamp = cursor,
                               .size = contents.size};
    struct source_plan plan = {.files = &file, .count = 1};
    struct delivery delivery = {.fetch = fetch};
    bool delivered = delivery_begin(&delivery, &plan, err);
    struct text bytes = delivered && !delivery_can_skip(&delivery, &file) ? contents : TEXT("");
    delivered = delivered && delivery_open(&delivery, &file, err) &&
                delivery_bytes(&delivery, bytes, err) && delivery_close(&delivery, err);
    return delivery_conclude(&delivery, delivered, cursor, err);
}

static const struct source_driver driver = {
    .size = sizeof(struct source),
    .identify = inline_identify,
    .fetch = inline_fetch,
};

const struct source_scheme inline_scheme = {
    .poll_ms = POLL_NEVER, .format = "json", .driver = &driver};

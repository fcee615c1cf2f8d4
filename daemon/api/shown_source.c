#include "daemon/api/shown_source.h"

#include <jansson.h>
#include <stdlib.h>

#include "daemon/source/url.h"
#include "proto/json_scan.h"
#include "proto/json_write.h"

/* A definition in three parts, of which the middle one is the string that its `source` is. */
struct split_definition {
    struct text before;
    struct text source; /* as JSON; empty if there is none */
    struct text after;
};

static struct split_definition split_at_source(struct text json)
{
    struct scanner scanner = scanner_over(json);
    struct buffer scratch = {0};
    struct split_definition split = {json, TEXT(""), TEXT("")};
    struct scanned name, value;
    scanner.max_nesting = SCAN_DEEPEST;
    scan_take(&scanner, '{');
    for (bool first = true;
         scan_member(&scanner, first, &name) == SCAN_OK && scan_value(&scanner, &value) == SCAN_OK;
         first = false) {
        if (value.kind == SCAN_STRING &&
            (text_is(scanned_text(&name, &scratch), "source") || scratch.failed))
            split = (struct split_definition){text_between(json.data, value.text.data - 1),
                                              text_between(value.text.data - 1, scanner.at),
                                              text_between(scanner.at, json.data + json.size)};
    }
    buffer_free(&scratch);
    return split;
}

/* Appends the JSON string of a source in one spelling, and if `hides` without its secrets. */
static void append_source(struct buffer *out, struct text source, bool hides)
{
    if (!source.size)
        return;
    json_t *string = json_loadb(source.data, source.size, JSON_DECODE_ANY, NULL);
    const char *url = json_string_value(string) ?: "";
    char *shown = hides ? url_without_secrets(url) : strdup(url);
    out->failed |= !shown;
    json_write_string(out, text_of(shown ?: ""));
    free(shown);
    json_decref(string);
}

void shown_source_hide(struct buffer *out, struct text definition)
{
    struct split_definition split = split_at_source(definition);
    buffer_append_text(out, split.before);
    append_source(out, split.source, true);
    buffer_append_text(out, split.after);
}

void shown_source_restore(struct buffer *out, struct text edited, struct text stored)
{
    struct split_definition split = split_at_source(edited);
    struct text source = split_at_source(stored).source;
    struct buffer shown = {0};
    struct buffer sent = {0};
    append_source(&shown, source, true);
    append_source(&sent, split.source, false);
    out->failed |= shown.failed || sent.failed;
    buffer_append_text(out, split.before);
    buffer_append_text(out,
                       text_equal(buffer_text(&shown), buffer_text(&sent)) ? source : split.source);
    buffer_append_text(out, split.after);
    buffer_free(&shown);
    buffer_free(&sent);
}

/* From an event's key fields to a key that the daemon takes. */
#include "client/ctl/enrich.h"
#include "proto/json_write.h"

static bool can_be_key(const struct scanned *value)
{
    if (value->kind == SCAN_STRING && value->escaped) {
        /* An event may hold half a surrogate pair, but a request may not. */
        struct scanner strict = scanner_over(scanned_span(value));
        return scan_value(&strict, &(struct scanned){0}) == SCAN_OK;
    }
    return value->kind != SCAN_ARRAY && value->kind != SCAN_OBJECT;
}

static void append_scalar(struct buffer *keys, const struct scanned *value)
{
    if (value->kind == SCAN_BOOLEAN)
        json_write_string(keys, value->text);
    else
        buffer_append_text(keys, scanned_span(value));
}

static void append_composite(struct enrichment *enrichment, const struct event_field *parts,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *column = json_array_get(enrichment->key_columns, i);
        buffer_append_byte(&enrichment->keys, i ? ',' : '{');
        json_write_string(&enrichment->keys,
                          (struct text){json_string_value(column), json_string_length(column)});
        buffer_append_byte(&enrichment->keys, ':');
        append_scalar(&enrichment->keys, &parts[i].value);
    }
    buffer_append_byte(&enrichment->keys, '}');
}

/* A key field that holds an object names the key columns itself. Returns their number, or 0. */
static size_t spread_object(const struct enrichment *enrichment, struct text object,
                            struct event_field parts[MAX_KEY_FIELDS])
{
    size_t count = json_array_size(enrichment->key_columns);
    if (count < 2 || count > MAX_KEY_FIELDS)
        return 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *column = json_array_get(enrichment->key_columns, i);
        parts[i] =
            (struct event_field){.name = {json_string_value(column), json_string_length(column)}};
    }
    return event_scan(object, parts, count, NULL) ? count : 0;
}

static void append_one(struct enrichment *enrichment, const struct input_line *line)
{
    struct event_field spread[MAX_KEY_FIELDS];
    const struct event_field *parts = enrichment->fields;
    size_t count = enrichment->key_count;
    if (count == 1 && parts->value.kind == SCAN_OBJECT) {
        count = spread_object(enrichment, parts->value.text, spread);
        parts = spread;
    }

    struct line_tally *fault = count ? NULL : &enrichment->bad_key;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].value.kind == SCAN_NULL)
            fault = &enrichment->without_key;
        else if (!can_be_key(&parts[i].value))
            fault = &enrichment->bad_key;
    }
    if (fault) {
        tally_add(fault, line->file, line->number);
        buffer_append_string(&enrichment->keys, "null");
    } else if (count == 1) {
        append_scalar(&enrichment->keys, &parts->value);
    } else {
        append_composite(enrichment, parts, count);
    }
}

/* One key for each element of the array in `field`, with the other fields as they are. */
static void append_basket(struct enrichment *enrichment, struct pending_event *event,
                          struct event_field *field)
{
    event->basket = field->value.text;
    buffer_append_byte(&enrichment->keys, '[');
    struct elements elements = elements_of(event->basket);
    for (bool first = true; elements_next(&elements, &field->value); first = false) {
        if (!first)
            buffer_append_byte(&enrichment->keys, ',');
        append_one(enrichment, &event->line);
    }
    buffer_append_byte(&enrichment->keys, ']');
}

void enrich_key(struct enrichment *enrichment, struct pending_event *event)
{
    struct event_field *field = enrichment->fields, *end = field + enrichment->key_count;
    while (field < end && field->value.kind != SCAN_ARRAY)
        field++;
    event->key_at = enrichment->keys.size;
    if (field < end)
        append_basket(enrichment, event, field);
    else
        append_one(enrichment, &event->line);
    event->key_size = enrichment->keys.size - event->key_at;
}

/* Splicing answers into an event, around which every byte stays as it was. */
#include "client/ctl/enrich.h"
#include "proto/json_write.h"

enum { MAX_EDITS = 3 };

struct edit {
    struct text old;
    struct text member; /* ,"name": if the field is new */
    struct text value;
    bool quote;
};

struct edits {
    struct edit list[MAX_EDITS]; /* in the order of the line */
    size_t count;
};

static void add_edit(struct edits *edits, struct edit edit)
{
    size_t at = edits->count++;
    for (; at > 0 && edits->list[at - 1].old.data > edit.old.data; at--)
        edits->list[at] = edits->list[at - 1];
    edits->list[at] = edit;
}

static struct edit setting(const struct pending_event *event, struct text old,
                           const struct buffer *member, struct text value)
{
    if (old.data)
        return (struct edit){old, .value = value};
    return (struct edit){{event->end.brace, 0}, buffer_text(member), .value = value};
}

static size_t begin_line(struct enrichment *enrichment, const struct pending_event *event)
{
    if (enrichment->next)
        buffer_append(enrichment->out, &event->line, sizeof event->line);
    return enrichment->out->size;
}

static bool end_line(struct enrichment *enrichment, size_t start)
{
    enum { MOST_WRITTEN = 1 << 20 };
    struct buffer *out = enrichment->out;
    if (!enrichment->next) {
        buffer_append_byte(out, '\n');
        return output_flush_if_full();
    }
    size_t size = out->size - start;
    if (!out->failed)
        memcpy(out->data + start - sizeof(struct input_line) +
                   offsetof(struct input_line, text.size),
               &size, sizeof size);
    return out->size < MOST_WRITTEN || enrich_pass_on(enrichment);
}

static void apply(const struct pending_event *event, const struct edits *edits, struct buffer *out)
{
    const char *at = event->line.text.data, *end = at + event->line.text.size;
    size_t skip_comma = !event->end.needs_comma;
    for (const struct edit *edit = edits->list; edit < edits->list + edits->count; edit++) {
        if (edit->old.data < at) /* a key inside the field that --as has replaced */
            continue;
        buffer_append_text(out, text_between(at, edit->old.data));
        if (edit->member.size) {
            buffer_append(out, edit->member.data + skip_comma, edit->member.size - skip_comma);
            skip_comma = 0;
        }
        if (edit->quote)
            json_write_string(out, edit->value);
        else
            buffer_append_text(out, edit->value);
        at = edit->old.data + edit->old.size;
    }
    buffer_append_text(out, text_between(at, end));
}

/* `element` takes the basket's place, if there is one. */
static bool write_one(struct enrichment *enrichment, const struct pending_event *event,
                      struct text answer, const struct scanned *element)
{
    struct edits edits;
    edits.count = 0;
    add_edit(&edits, setting(event, event->old_value, &enrichment->as_member, answer));
    if (enrichment->stamp) {
        struct edit stamp =
            setting(event, event->old_stamp, &enrichment->stamp_member, text_of(event->version));
        stamp.quote = true;
        add_edit(&edits, stamp);
    }
    if (element)
        add_edit(&edits, (struct edit){event->basket, .value = scanned_span(element)});
    size_t start = begin_line(enrichment, event);
    apply(event, &edits, enrichment->out);
    return end_line(enrichment, start);
}

static bool write_exploded(struct enrichment *enrichment, const struct pending_event *event,
                           struct text answer)
{
    struct elements keys = elements_of(event->basket), values = elements_of(answer);
    struct scanned key, value;
    size_t written = 0;
    for (; elements_next(&keys, &key); written++) {
        if (!elements_next(&values, &value)) {
            complain("%s: an answer is shorter than its key", enrichment->remote->url);
            return false;
        }
        if (!write_one(enrichment, event, scanned_span(&value), &key))
            return false;
    }
    if (!written)
        tally_add(&enrichment->empty_basket, event->line.file, event->line.number);
    return true;
}

bool enrich_write(struct enrichment *enrichment, const struct pending_event *event)
{
    if (!event->end.brace) {
        size_t start = begin_line(enrichment, event);
        buffer_append_text(enrichment->out, event->line.text);
        return end_line(enrichment, start);
    }
    struct text answer = {enrichment->answers.data + event->answer_at, event->answer_size};
    if (enrichment->explode && event->basket.data)
        return write_exploded(enrichment, event, answer);
    return write_one(enrichment, event, answer, NULL);
}

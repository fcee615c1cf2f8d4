#include <stdlib.h>

#include "client/ctl/counter.h"
#include "client/ctl/event.h"
#include "client/ctl/lines.h"

struct counting {
    struct event_field field;
    struct counter counter;
    struct buffer repaired, scratch;
    struct line_tally not_json, without_value;
};

static bool count_value(struct counting *counting, const struct scanned *value,
                        const struct input_line *line)
{
    if (value->kind == SCAN_NULL) {
        tally_add(&counting->without_value, line->file, line->number);
        return true;
    }
    struct text text;
    if (value->kind == SCAN_ARRAY || value->kind == SCAN_OBJECT) {
        buffer_clear(&counting->scratch);
        scanned_append_json(&counting->scratch, value);
        text = buffer_text(&counting->scratch);
    } else {
        text = scanned_text(value, &counting->scratch);
    }
    if (!counting->scratch.failed && counter_add(&counting->counter, text))
        return true;
    complain("out of memory after %zu distinct values", counting->counter.used);
    return false;
}

static bool on_line(void *context, const struct input_line *line)
{
    struct counting *counting = context;
    if (!event_scan_dirty(line->text, &counting->field, &counting->repaired)) {
        if (!line_is_blank(line))
            tally_add(&counting->not_json, line->file, line->number);
        return true;
    }
    struct scanned value = counting->field.value;
    if (value.kind != SCAN_ARRAY)
        return count_value(counting, &value, line);
    for (struct elements elements = elements_of(value.text); elements_next(&elements, &value);)
        if (!count_value(counting, &value, line))
            return false;
    return true;
}

static bool on_overlong(void *context, const struct input_line *piece, bool first)
{
    struct counting *counting = context;
    if (first)
        tally_add(&counting->not_json, piece->file, piece->number);
    return true;
}

static bool is_kept(const struct verb_call *call, struct text value)
{
    const char *kept;
    for (size_t i = 0; (kept = call_option_at(call, "keep", i)); i++)
        if (text_is(value, kept))
            return true;
    return false;
}

static bool print_counts(struct counter *counter, const struct verb_call *call, uint64_t least)
{
    const struct counted *sorted = counter_sort(counter);
    for (size_t i = 0; i < counter->used; i++) {
        const struct counted *counted = &sorted[i];
        if (counted->count < least && !is_kept(call, counted->text))
            continue;
        append_escaped(&output, counted->text, "\t\r\n\\");
        buffer_append_byte(&output, '\t');
        buffer_append_number(&output, counted->count);
        buffer_append_byte(&output, '\n');
        if (!output_flush_if_full())
            return false;
    }
    return true;
}

static int run(const struct verb_call *call)
{
    const char *min = call_option(call, "min");
    if (min && (!*min || min[strspn(min, "0123456789")]))
        return call_misused(call, "--min takes a whole number");

    struct counting counting = {.field = field_named(text_of(call_option(call, "by")))};
    struct line_handler handler = {on_line, on_overlong, .context = &counting};
    bool done = lines_read(call->operands, call->operand_count, &handler) &&
                print_counts(&counting.counter, call, min ? strtoull(min, NULL, 10) : 0);
    output_flush();
    tally_report(&counting.not_json, "line", "skipped: not a JSON object");
    tally_report(&counting.without_value, "value", "not counted: absent or null");
    counter_free(&counting.counter);
    buffer_free(&counting.repaired);
    buffer_free(&counting.scratch);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const struct verb_option options[] = {
    {"by", "FIELD", "the field to count; each element of an array counts", .required = true},
    {"min", "N", .help = "drop values counted fewer than N times"},
    {"keep", "VALUE", "a value that --min does not drop", .repeats = true},
    {0},
};

const struct verb verb_count = {
    .name = "count",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .summary = "Count JSON events by a field, greatest count first",
    .example = "lookupctl count --by host --min 2 --keep unknown events.jsonl.gz",
    .options = options,
    .run = run,
};

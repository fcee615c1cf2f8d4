#include "client/ctl/event.h"

#include "client/ctl/output.h"
#include "proto/utf8.h"

struct event_field field_named(struct text name)
{
    return (struct event_field){.name = name, .nested = memchr(name.data, '.', name.size) != NULL};
}

struct scanner event_scanner(struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.takes_half_pairs = true;
    return scanner;
}

static void offer(struct event_field *fields, size_t count, const struct scanned *name,
                  const struct scanned *value)
{
    struct buffer scratch = {0};
    struct text text = name->escaped ? scanned_text(name, &scratch) : name->text;
    for (struct event_field *field = fields; field < fields + count; field++) {
        if (text_equal(field->name, text)) {
            field->found = true;
            field->value = *value;
        }
    }
    if (name->escaped) {
        output.failed |= scratch.failed;
        buffer_free(&scratch);
    }
}

static bool scan_object(struct text json, struct event_field *fields, size_t count,
                        struct event_end *end)
{
    for (size_t i = 0; i < count; i++) {
        fields[i].found = false;
        fields[i].value = (struct scanned){.kind = SCAN_NULL, .text = TEXT("null")};
    }
    struct scanner scanner = event_scanner(json);
    if (!scan_take(&scanner, '{'))
        return false;
    struct scanned name, value;
    enum scan_result result;
    const char *last = NULL; /* the end of the last member */
    while ((result = scan_member(&scanner, !last, &name)) == SCAN_OK) {
        if (scan_value(&scanner, &value) != SCAN_OK)
            return false;
        offer(fields, count, &name, &value);
        last = scanner.at;
    }
    if (result != SCAN_END)
        return false;
    if (end) {
        end->brace = scanner.at - 1;
        end->needs_comma =
            last && (last == end->brace || !memchr(last, ',', (size_t)(end->brace - last)));
    }
    return scan_peek(&scanner) == -1;
}

static void find_nested(struct text json, struct event_field *field)
{
    struct event_field step = {0};
    for (struct text path = field->name; text_split(&path, '.', &step.name);) {
        if (!scan_object(json, &step, 1, NULL) || !step.found)
            return;
        json = scanned_span(&step.value);
    }
    field->found = true;
    field->value = step.value;
}

bool event_scan(struct text line, struct event_field *fields, size_t count, struct event_end *end)
{
    if (!scan_object(line, fields, count, end))
        return false;
    for (size_t i = 0; i < count; i++)
        if (fields[i].nested && !fields[i].found)
            find_nested(line, &fields[i]);
    return true;
}

bool event_scan_dirty(struct text line, struct event_field *field, struct buffer *repaired)
{
    if (event_scan(line, field, 1, NULL))
        return true;
    buffer_clear(repaired);
    utf8_append_repaired(repaired, line);
    output.failed |= repaired->failed;
    return event_scan(buffer_text(repaired), field, 1, NULL);
}

struct elements elements_of(struct text array)
{
    struct elements elements = {.scanner = event_scanner(array)};
    scan_take(&elements.scanner, '[');
    return elements;
}

bool elements_next(struct elements *elements, struct scanned *element)
{
    bool first = !elements->started;
    elements->started = true;
    return scan_element(&elements->scanner, first) == SCAN_OK &&
           scan_value(&elements->scanner, element) == SCAN_OK;
}

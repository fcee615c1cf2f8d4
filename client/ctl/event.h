/* Finding fields in an event: one JSON object. */
#pragma once

#include "client/lib/span.h"

struct event_field {
    struct text name;
    bool nested; /* without a member of that very name, a.b means member b of member a */
    bool found;
    struct scanned value; /* null if not found; of repeated members, the last */
};

/* JavaScript writes half a surrogate pair where it has cut a text in the middle of an emoji. */
struct scanner event_scanner(struct text json);

/* A field as users name it on the command line. */
struct event_field field_named(struct text name);

/* Where a member can be added. */
struct event_end {
    const char *brace;
    bool needs_comma;
};

/* False if the text is not one JSON object. `end` may be NULL. */
bool event_scan(struct text line, struct event_field *fields, size_t count, struct event_end *end);

/* Finds one field, in a copy kept in `repaired` if bytes that are not UTF-8 are in the way. */
bool event_scan_dirty(struct text line, struct event_field *field, struct buffer *repaired);

/* Walks an array that has been scanned already. */
struct elements {
    struct scanner scanner;
    bool started;
};
struct elements elements_of(struct text array);
bool elements_next(struct elements *elements, struct scanned *element);

/*
 * A JSON scanner for data files, batch bodies and events. It allocates nothing, keeps the spelling
 * of numbers, and checks UTF-8 and escapes. Beyond RFC 8259 it takes numbers with leading zeros
 * and a comma before a closing bracket. It never reads outside [at, end).
 */
#pragma once

#include "proto/buffer.h"
#include "proto/vector.h"

enum scan_result {
    SCAN_OK,
    SCAN_END,        /* the array or object closed; its bracket is consumed */
    SCAN_INCOMPLETE, /* only with `more_follows`: scan again from the value's start */
    SCAN_INVALID,    /* `at` is near the fault and `problem` names it */
};

enum scan_kind { SCAN_NULL, SCAN_BOOLEAN, SCAN_NUMBER, SCAN_STRING, SCAN_ARRAY, SCAN_OBJECT };

/* A greater `max_nesting` is treated as this. */
enum { SCAN_DEEPEST = 1 << 16 };

/* The problems that a setting solves. Compare `problem` with them by address. */
extern const char scan_too_deep[];
extern const char scan_not_utf8[];

struct scanner {
    const char *at;
    const char *end;
    bool more_follows;
    bool takes_half_pairs; /* of surrogates, which RFC 8259 allows and UTF-8 cannot hold */
    bool saw_loose;        /* set on passing what scanned_append_json may write in another way */
    unsigned max_nesting;
    const char *problem; /* static text */
};

struct scanned {
    enum scan_kind kind;
    bool escaped;     /* a string that holds a backslash */
    struct text text; /* as written; a string without its quotes */
};

/* A scanner over a whole document, with the default nesting limit. */
struct scanner scanner_over(struct text json);

/* A number's length is unpredictable, so its end is found without a branch for each digit. */
static inline const char *scan_past_digits(const char *at, const char *end)
{
    for (; end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned stops = vector_mask((bytes < '0') | (bytes > '9'));
        if (stops)
            return at + __builtin_ctz(stops);
    }
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

/* Skips white space. The next byte, not consumed, or -1 at the end. */
int scan_peek(struct scanner *scanner);

/* Skips white space and consumes `byte` if it is next. */
bool scan_take(struct scanner *scanner, char byte);

/* Consumes and checks one whole value of any kind. */
enum scan_result scan_value(struct scanner *scanner, struct scanned *value);

/* Inside an array whose `[` is consumed: moves to the next element, past its comma. */
enum scan_result scan_element(struct scanner *scanner, bool first);

/* Inside an object whose `{` is consumed: reads the next name and moves past its colon. */
enum scan_result scan_member(struct scanner *scanner, bool first, struct scanned *name);

/* Appends a string's decoded text, which is never longer than it was, or any other's spelling.
 * Returns whether JSON holds that text without an escape. */
bool scanned_append_text(struct buffer *out, const struct scanned *value);

/* The same text, copied only if it has escapes: then `scratch` is cleared and holds it. */
struct text scanned_text(const struct scanned *value, struct buffer *scratch);

/* Appends the value as strict JSON without white space; `001` becomes `"001"`. */
void scanned_append_json(struct buffer *out, const struct scanned *value);

/* Takes off what producers wrap around a message's key and payload: Confluent's frame, Kafka
 * Connect's `schema` and `payload`, and Debezium's change event. */
#pragma once

#include "proto/json_scan.h"

/* limits.nesting applies to the row inside, and is checked when that is read. */
static inline struct scanner envelope_scanner(struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.max_nesting = SCAN_DEEPEST;
    return scanner;
}

enum envelope_action {
    ENVELOPE_WRITE,
    ENVELOPE_DELETE,
    ENVELOPE_TRUNCATE,
    ENVELOPE_IGNORE,
};

struct envelope {
    enum envelope_action action;
    struct scanned content; /* plain text counts as a string without escapes */
};

/* Both fail only with ERROR_BAD_ROW. With `as_text`, nothing but a frame is taken off. */
bool envelope_open_key(struct text key, bool as_text, struct scanned *content, struct error *err);
bool envelope_open_payload(struct text payload, bool as_text, struct envelope *envelope,
                           struct error *err);

/* What the routes that take keys share: their limits, their JSON forms, and what a miss gives. */
#pragma once

#include "daemon/api/call.h"
#include "proto/json_scan.h"

/* Each of these fails with `call->err` set. */
bool keys_refuse_size(struct call *call);
bool keys_check_count(struct call *call, uint64_t count);
bool keys_check_answer(struct call *call);
bool keys_refuse_json(struct call *call, const struct scanner *scanner, const char *problem);

/* Starts on a body that must be a JSON array of `what`, past its bracket. */
bool keys_open_array(struct call *call, struct scanner *scanner, const char *what);
/* After the closing bracket. */
bool keys_check_end(struct call *call, struct scanner *scanner);

/* The body, without a byte order mark. */
struct text keys_body(const struct call *call);

/* If what was asked is a bare number such as 5.0, puts its value, 5, into `call->text`. */
bool keys_respell(struct call *call, const struct scanned *asked);

struct asked_part {
    size_t offset; /* in `joined` */
    size_t size;
    bool bare; /* it was asked as a JSON number or boolean */
};

/* A key given as one part for each key column, or as one text. All zeros to begin with. */
struct asked_key {
    struct buffer joined;
    struct buffer parts;   /* of struct asked_part */
    struct buffer working; /* for a call's own use */
    struct buffer values;  /* of the parts that are bare numbers */
    bool null;             /* a part is null, so it is no key */
};

void asked_key_clear(struct asked_key *key);
size_t asked_key_count(const struct asked_key *key);
const struct asked_part *asked_key_part(const struct asked_key *key, size_t index);
struct text asked_key_text(const struct asked_key *key, size_t index);

/* Between these two, the part's text is appended to `joined`. */
size_t asked_key_begin_part(struct asked_key *key, const struct image *image);
void asked_key_end_part(struct asked_key *key, size_t offset, bool bare);

/* From a scanned string, number, boolean, null, or object by column. */
bool asked_key_from_json(struct asked_key *key, struct call *call, const struct scanned *value);

/* As it is spelled, else by the values of its bare numbers. */
bool asked_key_find(struct asked_key *key, struct call *call, row_id *row);
void asked_key_free(struct asked_key *key);

static inline bool keys_have_fallback(const struct call *call)
{
    return call->options.given & (TAKES(OPTION_DEFAULT) | TAKES(OPTION_KEEP_MISSING));
}

/* Appends the JSON of `default`, or under `keep_missing` of the key. */
void keys_write_fallback(const struct call *call, struct text key, struct buffer *out);

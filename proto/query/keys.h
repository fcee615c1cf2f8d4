/* What the operations that take keys share: limits, the JSON forms of a key, and defaults. */
#pragma once

#include "proto/json_scan.h"
#include "proto/query/operation.h"

/* Checks against limits.key, limits.keys and limits.answer. A "refuse" function always fails. */
bool keys_refuse_size(struct query *query);
bool keys_check_count(struct query *query, uint64_t count);
bool keys_check_answer(struct query *query);

/* A scanner that keeps to limits.nesting, and the error for the problem that it has met. */
struct scanner keys_scanner(const struct query *query, struct text json);
bool keys_refuse_json(struct query *query, const struct scanner *scanner);

/* Starts on an input that must be a JSON array of `what`, and consumes its opening bracket. */
bool keys_open_array(struct query *query, struct scanner *scanner, const char *what);
/* Checks that nothing follows the closing bracket. */
bool keys_check_end(struct query *query, struct scanner *scanner);

/* True if `asked` is a number such as 5.0, whose normal spelling, 5, is then in `query->text`. */
bool keys_normalize_number(struct query *query, const struct scanned *asked);

/* The same for many: replaces each text by its normal spelling, kept in `storage`, or by empty text
 * if it has no other spelling. Returns how many have. */
size_t keys_normalize_numbers(struct text *texts, size_t count, struct buffer *storage);

/* Whether a number that misses is tried again in that spelling. 0049 does not start with 49. */
static inline bool keys_match_by_value(const struct image *image)
{
    return image->matching.reach == REACH_ITSELF && image_asked_columns(image);
}

/* Whether a miss has an answer other than null: `default`, or under `keep_missing` the key. */
static inline bool keys_have_default(const struct query *query)
{
    return query->options.given & (TAKES(OPTION_DEFAULT) | TAKES(OPTION_KEEP_MISSING));
}

void keys_write_default(const struct query *query, struct text key, struct buffer *out);

/* The members of an object key for a table with a range, unless a key column has such a name. */
#define POINT_MEMBER "at"
#define JOINED_MEMBER "key"

/* Whether a key that brings no point can be looked up, in a table that takes points. */
bool keys_check_point(struct query *query);

struct asked_part {
    size_t offset; /* in `joined` */
    size_t size;
    bool bare; /* it was asked without quotes, as a JSON number or boolean */
};

/* A key as the client gave it: one part for each key column, or one text. Zeros to begin with. */
struct asked_key {
    struct buffer joined;  /* the parts, with the table's key separator between them */
    struct buffer parts;   /* of struct asked_part */
    struct buffer working; /* temporary arrays of the functions below */
    struct buffer values;  /* the normal spellings of the parts that are numbers */
    struct buffer at;      /* the text of its point, if `has_at` */
    bool has_at;
    bool at_is_bare;
    bool null; /* a part is null, so the key matches nothing and counts as no lookup */
};

static inline size_t asked_key_count(const struct asked_key *key)
{
    return key->parts.size / sizeof(struct asked_part);
}

static inline const struct asked_part *asked_key_part(const struct asked_key *key, size_t index)
{
    return (const struct asked_part *)key->parts.data + index;
}

struct text asked_key_text(const struct asked_key *key, size_t index);
void asked_key_clear(struct asked_key *key);

/* Between these two, the caller appends the part's text to `joined`. */
size_t asked_key_begin_part(struct asked_key *key, const struct image *image);
void asked_key_end_part(struct asked_key *key, size_t offset, bool bare);

/* For a key of two parts or more. */
void asked_key_make_last_the_point(struct asked_key *key, const struct image *image);

/* From a string, number, boolean or null, or an object with a member for each key column. */
bool asked_key_from_json(struct asked_key *key, struct query *query, const struct scanned *value);

/* Looks the key up as it is written, and failing that with its numbers normalized. */
bool asked_key_find(struct asked_key *key, struct query *query, row_id *row);
void asked_key_free(struct asked_key *key);

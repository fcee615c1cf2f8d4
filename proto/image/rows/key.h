/*
 * Decides when two keys are the same key, given letter case, integers, the parts of a composite
 * key, and bare numbers (those written without quotes in JSON, which also match by value).
 */
#pragma once

#include "proto/image/rows/record.h"

struct key_style {
    struct text separator;
    uint32_t parts;
    bool integer;
    bool ignore_case;
};

struct key_part {
    struct text text;
    bool bare;
};

/* Appends the part at `position` in the form that is looked up, after a separator unless it is the
 * first. False if it has to be an integer and is not. */
bool key_append_part(struct buffer *out, const struct key_style *style, uint32_t position,
                     struct key_part part);

/* The same for a whole key as a request has it, its parts joined. */
bool key_append_asked(struct buffer *out, const struct key_style *style, struct text asked);

/* The key as the file has it, its parts joined. */
static inline struct text key_spelling(const struct row_key *key)
{
    struct text spelling = key->text;
    note_find(key->notes, NOTE_SPELLING, &spelling);
    return spelling;
}

/* A walk over the parts of a key, as the file has them. */
struct key_parts {
    struct text rest;
    struct text separator;
    const char *sizes; /* or NULL, to split at the separator */
    uint32_t left;
    bool bare;
};

struct key_parts key_parts_of(const struct key_style *style, const struct row_key *key);
struct key_part key_parts_take(struct key_parts *parts);
struct key_part key_part_at(const struct key_style *style, const struct row_key *key,
                            uint32_t position);

/* Whether two parts are equal in the form that is looked up or, if `by_value`, as numbers. */
bool key_parts_agree(const struct key_style *style, struct key_part a, struct key_part b,
                     bool by_value, struct buffer *scratch);

/* How a key matches a name. Two records that match one name in the same role are duplicates. */
enum key_role {
    ROLE_EXACT = 1 << 0,
    ROLE_VALUE = 1 << 1, /* it is the value of a bare number; for a composite key, it may be */
};

unsigned key_roles(const struct key_style *style, const struct row_key *key, struct text name);

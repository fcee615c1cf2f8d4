/*
 * Decides when two keys are the same key, given letter case, integers, the parts of a composite
 * key, and bare numbers (those written without quotes in JSON, which also match by value).
 */
#pragma once

#include "proto/image/match/point.h"
#include "proto/image/rows/record.h"

struct key_style {
    struct text separator;
    uint32_t parts; /* with those of a range, which come last */
    bool integer;
    bool ignore_case;
    struct match_rules matching;
};

/* Whether a key is looked up just as it is spelled. */
static inline bool key_style_is_plain(const struct key_style *style)
{
    return !style->integer && !style->ignore_case && match_is_exact(&style->matching);
}

/* How many parts come before the range. */
static inline uint32_t key_named_parts(const struct key_style *style)
{
    return style->parts - style->matching.range_parts;
}

/* What stands before the part at `position` when a key is joined. */
static inline struct text key_separator_before(const struct key_style *style, uint32_t position)
{
    static const char range_separator = RANGE_SEPARATOR;
    return !position                           ? TEXT("")
           : position < key_named_parts(style) ? style->separator
                                               : (struct text){&range_separator, 1};
}

struct key_part {
    struct text text;
    bool bare;
};

/* Appends the part at `position` in the form that is looked up, after a separator unless it is the
 * first. False if it is not of the key's type. It is not for the parts of a range. */
bool key_append_part(struct buffer *out, const struct key_style *style, uint32_t position,
                     struct key_part part);

/* The same for a whole key as a request has it, its parts joined. */
bool key_append_asked(struct buffer *out, const struct key_style *style, struct text asked);

/* The same for the parts before the range, which are what a question has. */
bool key_append_named(struct buffer *out, const struct key_style *style, struct text asked);

/* Appends the range, after the other parts. `ends` has a text for each of its parts. */
enum range_fault key_append_range(struct buffer *out, const struct key_style *style,
                                  const struct text *ends);

/* Gives the ends of a joined key's range, and returns what comes before them. */
struct text key_split_range(const struct key_style *style, struct text key, struct text ends[2]);

typedef bool key_appender(struct buffer *out, const struct key_style *style, struct text asked);

/* Puts keys in the form that is looked up, in `scratch`. One that cannot be a key becomes the empty
 * name, which matches nothing. */
ALWAYS_INLINE void key_normalise_all(const struct key_style *style, key_appender *append,
                                     const struct text *keys, size_t count, struct text *names,
                                     struct buffer *scratch)
{
    scratch->size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t start = scratch->size;
        if (!append(scratch, style, keys[i]))
            scratch->size = start;
        names[i].size = scratch->size - start;
    }
    const char *at = buffer_text(scratch).data;
    for (size_t i = 0; i < count; i++)
        names[i] = bytes_take(&at, names[i].size);
}

/* The key as the file has it, its parts joined. */
static inline struct text key_spelling(const struct row_key *key)
{
    struct text spelling = key->text;
    note_find(key->notes, NOTE_SPELLING, &spelling);
    return spelling;
}

/* A walk over the parts of a key, as the file has them. */
struct key_parts {
    const struct key_style *style;
    struct text rest;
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

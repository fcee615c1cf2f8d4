/* The settings that turn the rows of a file into the rows of a table. */
#pragma once

#include "proto/image/match/rules.h"
#include "proto/names.h"

enum on_duplicate {
    DUPLICATE_REJECT,
    DUPLICATE_FIRST,
    DUPLICATE_LAST,
    DUPLICATE_MERGE,
    DUPLICATE_COLLECT,
};

enum key_type { KEY_TEXT, KEY_INTEGER, KEY_IP, KEY_DOMAIN, KEY_PREFIX };

/* The columns that hold the ends of each row's range. */
struct range_rule {
    const char *from; /* or NULL, in a table without ranges */
    const char *to;   /* or NULL */
    enum point_type type;
    bool to_exclusive;
};

/* A row that has one of the values in this column deletes its key. */
struct delete_rule {
    const char *column; /* or NULL */
    struct name_list values;
};

struct row_rules {
    struct name_list key;     /* never empty; the columns of `range` come last */
    const char *value;        /* or NULL */
    bool value_optional;      /* `value` is a guess: without such a column a lookup gives the row */
    struct name_list columns; /* empty keeps all; the key and value columns are always kept */
    const char *key_separator;
    enum key_type key_type;
    struct range_rule range;
    bool ignore_case;
    enum on_duplicate on_duplicate;
    struct name_list null_values;
    bool reverse;
    bool unique_values;  /* implies reverse */
    bool require_value;  /* skip a row whose value is absent, null or blank, as if it had no key */
    bool values_as_text; /* a number, boolean, array or object becomes the string of its JSON */
    struct delete_rule delete_when;

    struct pair_list types; /* only so that a name which no file has is refused */
    bool from_stream;       /* later messages may bring columns that none has had yet */
};

static inline struct match_rules row_rules_matching(const struct row_rules *rules)
{
    const struct range_rule *range = &rules->range;
    enum key_reach reach = rules->key_type == KEY_IP       ? REACH_IP
                           : rules->key_type == KEY_DOMAIN ? REACH_DOMAIN
                           : rules->key_type == KEY_PREFIX ? REACH_PREFIX
                                                           : REACH_ITSELF;
    return (struct match_rules){reach, !!range->from + !!range->to, range->type,
                                range->to_exclusive};
}

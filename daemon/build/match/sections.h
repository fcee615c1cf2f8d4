/*
 * Makes the sections by which a layer's keys match more than themselves (proto/image/match/). They
 * depend on the layer's own keys alone, so a build and a merge make them in the same way.
 */
#pragma once

#include "daemon/build/match/flatten.h"
#include "daemon/build/rows/directory.h"

enum { MATCH_SECTIONS = 3 };

struct match_sections {
    struct key_style style;
    uint64_t seed;
    const atomic_bool *cancelled; /* or NULL */
    bool refuses_joined;          /* two keys of several columns that join to one text */
    struct region lengths;
    size_t lengths_size;

    /* For each name of a record, as varints: its offset with flags, its division and the name's
     * size; then the name. `runs` says where each run of one group starts. */
    struct region keys;
    size_t keys_size;
    struct region runs;
    size_t run_count;
    size_t run_name; /* where the latest run has its group's key */
    size_t run_name_size;

    struct region rows; /* of the group that is being written */
    struct flattener flattener;
    struct region groups; /* the hash and the offset of each */
    size_t group_count;
    struct region index;
};

/* Differs for keys such as (a-b, c) and (a, b-c), which join to one text and so share a group. It
 * is 0 if no other key can join to this one's text. */
uint64_t match_key_division(const struct key_style *style, const struct row_key *key);

/* With `folder`, all that grows lies in files there. */
void match_sections_init(struct match_sections *sections, const struct key_style *style,
                         uint64_t seed, const char *folder);

/* For each record, tombstones too, unless match_is_exact. It is in its plain form. */
bool match_sections_add(struct match_sections *sections, const struct row_key *key, uint64_t offset,
                        struct error *err);

/* After the last record, once `header` has their section. The list lasts until they are freed. */
bool match_sections_finish(struct match_sections *sections, const struct row_header *header,
                           struct listed_section list[MATCH_SECTIONS], struct error *err);

void match_sections_free(struct match_sections *sections);

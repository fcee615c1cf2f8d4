/*
 * Who may do what. These know no transport: whatever hands out a table's data asks grant_check
 * whose token it has got, and then grant_covers for that table. They neither block nor allocate.
 */
#pragma once

#include "proto/names.h"

enum access { ACCESS_OPEN, ACCESS_READ, ACCESS_ADMIN };

/* What the tokens of one file allow. NULL stands for a client without a token. */
struct grant {
    const char *name;
    const char *file;
    struct name_list tables; /* patterns, in which * is any text; none: all tables */
    bool admin;
    struct name_list allow_sources; /* none: it has no list of its own */
    struct name_list tokens;
};

struct grant_list {
    struct grant *each;
    size_t count;
    bool reading_needs_token;
    bool has_admin;
};

/* Finds the token's grant, also where none is needed, and checks that it gives that access. Fails
 * with ERROR_UNAUTHORIZED or ERROR_FORBIDDEN. */
bool grant_check(const struct grant_list *grants, struct text token, enum access access,
                 const struct grant **grant, struct error *err);

static inline bool grant_is_narrow(const struct grant *grant)
{
    return grant && grant->tables.count;
}

/* A table that it does not cover must be treated as one that does not exist. */
bool grant_covers(const struct grant *grant, struct text table);

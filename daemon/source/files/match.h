/* The `match` setting: a Perl-style regular expression for a whole name. */
#pragma once

#include "daemon/source/files/listing.h"

/* `pattern` may be NULL in both. */
bool match_check(const char *pattern, struct error *err);

/* Gives ROLE_NONE to the data files that do not match. */
bool match_filter(const char *pattern, struct listing *listing, struct error *err);

/* The same test for one name, with a pattern that is not NULL. */
bool match_name(const char *pattern, const char *name, bool *fits, struct error *err);

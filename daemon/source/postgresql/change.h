/*
 * Whether the query has to be run again. `change_query` decides, but not alone: one that goes by
 * times misses a transaction which commits after a later one, and some miss a kind of change.
 */
#pragma once

#include "daemon/source/postgresql/session.h"

/* For a source with a `change_query`. Sets the fetch's mark to that of the rows as they are now. */
bool change_find(struct session *session, struct fetch *fetch, bool *changed, struct error *err);

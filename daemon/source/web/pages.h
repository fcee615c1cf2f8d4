/* A URL whose data comes in pages, each linked from the one before. Each is a file of the table. */
#pragma once

#include "daemon/source/web/object.h"
#include "daemon/source/web/trip.h"

/* Whether pages_fetch wrote this mark. It takes NULL. */
bool pages_own_mark(const char *mark);

enum fetch_result pages_fetch(struct trip *trip, struct object *object, struct fetch *fetch,
                              struct error *err);

/* SQL values as the text that the daemon reads, whatever the session's DateStyle and TimeZone. */
#pragma once

#include "client/engines/postgresql/session.h"

/* In UTF-8. It may lie in `value`. */
struct lookup_text spelling_of(Datum value, Oid type);

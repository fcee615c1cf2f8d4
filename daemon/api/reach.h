/* Which sources an admin token may read, within the daemon's `allow_sources`. For workers. */
#pragma once

#include "daemon/api/call.h"

/* Without this, a token could read any table by defining one of its own on the same source. `url`
 * may be NULL. Fails with ERROR_FORBIDDEN. */
bool reach_check(struct call *call, const char *url);

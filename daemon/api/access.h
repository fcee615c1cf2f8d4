/* Who may use a route: checks of the Host header and the bearer token. Called on event loops. */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/settings/settings.h"

/* Fails with ERROR_UNAUTHORIZED or ERROR_FORBIDDEN. Where a token would help, it has added
 * WWW-Authenticate. */
bool access_check(const struct settings *settings, struct http_exchange *exchange,
                  enum access access, const struct grant **grant, struct error *err);

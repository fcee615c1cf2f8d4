/* The HTTP API: a handler for the server's event loops that routes requests to the catalog and to
 * queries. The main thread creates and frees it; the catalog must outlive it. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/http/exchange.h"
#include "daemon/share/share.h"

struct api;

struct api *api_create(struct catalog *catalog, unsigned loops, struct error *err);
struct http_handler api_handler(struct api *api);
struct share *api_share(struct api *api);

/* Once the loops have ended. */
void api_free(struct api *api);

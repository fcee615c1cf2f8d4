/* lookupd --check --load: tries the config's tables, and prints how each one fared. */
#pragma once

#include "daemon/settings/settings.h"

/* False if a table does not load. It changes the tables' settings. */
bool check_by_loading(struct settings *settings, struct error *err);

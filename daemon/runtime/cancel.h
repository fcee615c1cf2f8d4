/* A load is cancelled through a flag that another thread sets. */
#pragma once

#include <stdatomic.h>

#include "proto/error.h"

/* Fails with ERROR_CANCELLED once the flag is set. `cancelled` may be NULL. */
static inline bool check_cancelled(const atomic_bool *cancelled, struct error *err)
{
    return !cancelled || !*cancelled || error_set(err, ERROR_CANCELLED, "the load was cancelled");
}

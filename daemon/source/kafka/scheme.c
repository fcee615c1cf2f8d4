/* The rules for a table with a kafka:// source. Every build has this file. */
#include "daemon/source/scheme.h"

extern const struct source_driver kafka_driver;

const struct source_scheme kafka_scheme = {
    .prefixes = {"kafka://"},
    .label = "a kafka://",
    .own_settings = {"properties", "property_files"},
    .is_stream = true,
    .poll_ms = REMOTE_POLL_MS,
    .build_switch = "WITH_KAFKA",
#ifdef WITH_KAFKA
    .driver = &kafka_driver,
#endif
};

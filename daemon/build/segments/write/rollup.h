/* Groups the sorted items of lines by id, into one row for each id. */
#pragma once

#include "daemon/build/segments/key_registry.h"
#include "daemon/build/segments/write/image_writer.h"

/* Drains the sorter into the writer. Its memory depends only on the number of segments. */
bool rollup(struct sorter *sorter, struct key_registry *registry, struct image_writer *writer,
            struct error *err);

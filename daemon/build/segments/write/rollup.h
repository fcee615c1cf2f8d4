/* Turns the sorted records of lines into one row for each id. */
#pragma once

#include "daemon/build/segments/registry.h"
#include "daemon/build/segments/sort/sorter.h"
#include "daemon/build/segments/write/image_writer.h"

/* Drains the sorter into the writer. Its memory follows the number of segments alone. */
bool rollup(struct sorter *sorter, struct registry *registry, struct image_writer *writer,
            struct error *err);

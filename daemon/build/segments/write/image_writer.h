/* Writes the image of a segment table (proto/image/segments/layout.h) to a file. */
#pragma once

#include "daemon/build/segments/collector.h"
#include "daemon/build/segments/key_registry.h"
#include "daemon/build/segments/report.h"

struct image_plan {
    int fd;
    uint64_t memory; /* for a stripe's index, and as much again for aliases */
    const struct workspace *workspace;
    struct collector *collector; /* it is drained, and takes no more lines */
    struct key_registry *registry;
    const struct build_report *report;
};

/* `contents` covers all that a lookup can see, and not where stripes end. */
bool segment_image_write(const struct image_plan *plan, uint64_t *size, struct digest *contents,
                         struct error *err);

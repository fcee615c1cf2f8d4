/* The settings that shape a segment table. Which files it reads is the source's concern. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct segment_options {
    const char *id_separator;
    const char *segment_separator;
    bool separator_given; /* `segment_separator` is set, so no other is suspected */
    uint64_t max_lines;   /* 0: all */
    bool ids_only;
    bool cache_parsed;
    uint64_t build_memory;
};

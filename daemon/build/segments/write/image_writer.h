/* Writes a segment image (proto/image/segments/layout.h) to a file, a row at a time. */
#pragma once

#include "daemon/build/segments/segment_names.h"
#include "daemon/build/segments/sort/sorter.h"
#include "daemon/build/segments/write/stripe_index.h"
#include "proto/buffer.h"

struct image_plan {
    int fd;
    uint64_t offset; /* where the image starts; page-aligned */
    uint64_t memory; /* for a stripe's index, and as much again for aliases */
    const struct workspace *workspace;
    bool ids_only;
    const struct segment_names *names; /* sorted */
};

struct image_row {
    const struct sort_item *id;
    bool bare_id; /* LINE_BARE_ID, on any of its lines */
    uint64_t key;
    uint64_t entries;
    uint64_t total_segments;
    uint32_t unique_segments;
    const uint32_t *segments; /* ascending ranks */
};

/* All zeros is a closed writer. */
struct image_writer {
    struct image_plan plan;
    struct segment_header header;
    struct output out; /* its digest is that of the contents */

    struct stripe_index index;
    struct region stripes;  /* struct stripe */
    struct region segments; /* struct image_segment */
    struct sorter *aliases; /* NULL until there is one */
    struct digest aliased;  /* of the ids that have one */
    struct buffer scratch;
};

/* It is to be closed in any case. */
bool image_writer_open(struct image_writer *writer, const struct image_plan *plan,
                       struct error *err);

/* Rows come in sort order. */
bool image_writer_add(struct image_writer *writer, const struct image_row *row, struct error *err);

/* After the last row. `contents` covers all that a lookup can see, and not where stripes end. */
bool image_writer_end_rows(struct image_writer *writer, struct digest *contents, struct error *err);

/* Afterwards `header.size` is the image's size. */
bool image_writer_finish(struct image_writer *writer, struct text report, struct error *err);

void image_writer_close(struct image_writer *writer);
